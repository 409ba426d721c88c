"""`make bench`, or `python -m benchmarks NAME...`. Generated files are removed afterwards."""

import os
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

NAMES = (
    "video",
    "video_loops",
    "folder",
    "study",
    "study_tcn",
    "defaults",
    "training",
    "windows",
    "detectors",
    "builtin",
    "teaching",
    "openpose",
    "vgg",
    "inference",
    "published",
    "people",
    "shortcuts",
    "tables",
    "faces",
    "faces_speed",
    "coverage",
    "power",
    "wide_tables",
    "wide_poses",
    "wide_videos",
    "wide_runs",
    "wide_studies",
    "scale_poses",
    "scale_pictures",
    "leak",
)

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"No benchmark {', '.join(unknown)}. There are: {' '.join(NAMES)}")
for name in sys.argv[1:] or NAMES:
    print(f"\n== {name} ==", flush=True)
    with tempfile.TemporaryDirectory(prefix="signdet-bench-") as folder:
        os.environ["SIGNDET_CACHE"] = f"{folder}/cache"
        began = time.perf_counter()
        import_module(f"benchmarks.{name}").run(Path(folder))
        print(f"({time.perf_counter() - began:.0f} s)", flush=True)
