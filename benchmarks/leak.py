"""The matched study on the synthetic corpus: a leak is found, and none where there is none."""

import json

from benchmarks.measure import signdet, verdict

STUDY = ("train", "-m", "hydra/launcher=joblib", "split=matched", "split.overlap=0,1", "seed=0,1,2")


def gaps(folder, name, *overrides):
    signdet(folder, *STUDY, f"output_dir={name}", *overrides)
    signdet(folder, "report", name)
    found = json.loads((folder / name / "report.json").read_text())["gaps"]
    for gap in found:
        print(
            "{}: {:+.2f} points ({:+.2f} to {:+.2f})".format(
                name, gap["points"], *gap["points_ci"]
            ),
            flush=True,
        )
    return [gap["points_ci"] for gap in found]


def run(folder):
    ((low, _),) = gaps(folder, "habits")
    verdict("The planted leak is found", f"its interval starts at {low:+.2f}", low > 0)
    intervals = gaps(folder, "alike", "dataset.signer_effect=0", "split.seed=range(0,10)")
    with_zero = sum(low <= 0 <= high for low, high in intervals)
    measured = f"{with_zero} of {len(intervals)} intervals include zero"
    verdict("None is found without it", measured, with_zero == len(intervals))
