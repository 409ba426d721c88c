"""A matched study on `wild`, against signdet 0.3.0 with the joblib launcher.

It has five folds, two overlaps and three seeds. Both releases test the same people, as
0.3.0 cannot cut a recording, and both start with nothing prepared and end with the report.
"""

import subprocess
import sys
from statistics import fmean

from benchmarks.measure import DATA, ROOT, measure, ratio, signdet, verdict
from signdet.system.files import read_json

RELEASE = "b31121c"
TARGETS = {"pose_lstm": 2, "pose_tcn": 1}
SWEEP = "hydra/launcher=joblib split=matched split.folds=5 split.fold=0,1,2,3,4 split.overlap=0,1"


def released(folder):
    """Runs 0.3.0's commands, from the git history, with today's dependencies."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "x", "-C", folder], input=archive.stdout, check=True)
    (folder / "conf").rename(folder / "src/signdet/conf")
    python = "env", f"PYTHONPATH={folder}/src", sys.executable, "-m", "signdet"
    return lambda *arguments: measure(*python, *arguments, folder=folder).seconds


def accuracy(output):
    pools = read_json(output / "report.json")["conditions"]
    return 100 * fmean(pool["accuracy"] for pool in pools if pool["partition"] == "test")


def steps(output):
    return sum(read_json(path)["steps"] for path in output.glob("*/result.json"))


def run(folder, model="pose_lstm"):
    old, target = released(folder), TARGETS[model]
    study = "train", "-m", "dataset=custom", f"dataset.root={DATA}/wild", f"model={model}"
    before, now = folder / f"old-{model}", folder / f"new-{model}"
    theirs = old(
        *study, *SWEEP.split(), "seed=0,1,2", f"output_dir={before}", f"data_dir={before}-data"
    )
    theirs += old("report", before)
    ours = signdet(
        folder,
        *study,
        "experiment=overlap",
        "split.pause=null",
        f"output_dir={now}",
        f"data_dir={now}-data",
    ).seconds
    ratio(f"30 jobs of {model}", ours, theirs, "s", True)
    ratio("  their training steps", steps(now), steps(before), "steps", True)
    met = theirs / ours >= target and accuracy(now) >= accuracy(before)
    measured = f"{theirs / ours:.1f}x, {accuracy(now):.1f} against {accuracy(before):.1f} %"
    verdict(f"  {target} times as fast, at no lower accuracy", measured, met)
