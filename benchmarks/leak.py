"""The matched study on the synthetic corpus: a leak is found, and none where there is none."""

import json

from benchmarks.measure import signdet, verdict

MATCHED = ("split=matched", "split.overlap=0,1", "split.pause=null")
STUDY = ("train", "-m", "hydra/launcher=joblib", *MATCHED)
DRAWS = 10


def interval(folder, name):
    signdet(folder, "report", name)
    (gap,) = json.loads((folder / name / "report.json").read_text())["gaps"]
    low, high = gap["points_ci"]
    print(f"{name}: {gap['points']:+.2f} points ({low:+.2f} to {high:+.2f})", flush=True)
    return low, high


def run(folder):
    signdet(folder, *STUDY, "seed=0,1,2", "output_dir=habits")
    low, _ = interval(folder, "habits")
    verdict("The planted leak is found", f"its interval starts at {low:+.2f}", low > 0)
    alike = "dataset.signer_effect=0", f"split.seed=range({DRAWS})", "trainer.max_epochs=10"
    signdet(folder, *STUDY, *alike, "output_dir=alike/${split.seed}")
    intervals = [interval(folder, f"alike/{draw}") for draw in range(DRAWS)]
    with_zero = sum(low <= 0 <= high for low, high in intervals)
    verdict("None is found without it", f"{with_zero} of {DRAWS} include zero", with_zero == DRAWS)
