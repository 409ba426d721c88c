"""Commands that are mostly start-up, against a bare Python or against loading torch."""

import sys
from statistics import median

from benchmarks.measure import DATA, measure, ratio, signdet

COMMANDS = {
    "--help": ["--help"],
    "train --help": ["train", "--help"],
    "audit of DGS's videos": ["audit", DATA / "dgs/videos.csv"],
}
ROUNDS = 5


def run(folder):
    for title, command in COMMANDS.items():
        rounds = [
            (signdet(folder, *command).seconds, measure(sys.executable, "-c", "pass").seconds)
            for _ in range(ROUNDS)
        ]
        ours, bare = map(min, zip(*rounds, strict=True))
        print(f"signdet {title}: {ours:.3f} s, {ours / bare:.1f}x a bare Python's {bare:.3f} s")
    signdet(
        folder, "train", "dataset=custom", f"dataset.root={DATA}/sample", "trainer.max_epochs=1"
    )
    (trained,) = folder.glob("runs/custom*")
    command = "predict", trained, DATA / "sample/poses/01422.pose", "--out", "a.json", "--force"
    sides = [
        [signdet(folder, *command) for _ in range(ROUNDS)],
        [measure(sys.executable, "-c", "import torch") for _ in range(ROUNDS)],
    ]
    for title, unit in {"cpu_seconds": "CPU s", "megabytes": "MB"}.items():
        ours, torch = (median(getattr(one, title) for one in side) for side in sides)
        ratio("predict on a short pose file, against only loading torch", ours, torch, unit, True)
