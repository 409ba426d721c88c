"""`make bench`, or `python -m benchmarks NAME...`. Generated files are removed afterwards."""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

NAMES = (
    "video",
    "defaults",
    "score",
    "training",
    "detectors",
    "robustness",
    "openpose",
    "vgg",
    "startup",
    "inference",
    "published",
    "people",
    "shortcuts",
    "tables",
    "faces",
    "coverage",
    "scale",
    "leak",
)

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"No benchmark {', '.join(unknown)}. There are: {' '.join(NAMES)}")
for name in sys.argv[1:] or NAMES:
    print(f"\n== {name} ==", flush=True)
    with tempfile.TemporaryDirectory(prefix="signdet-bench-") as folder:
        os.environ["SIGNDET_CACHE"] = f"{folder}/cache"
        import_module(f"benchmarks.{name}").run(Path(folder))
