"""The light commands, against importing Lightning."""

import sys

from benchmarks.measure import DATA, measure, ratio, signdet


def run(folder):
    lightning = measure(sys.executable, "-c", "import pytorch_lightning").seconds
    for command in (["--help"], ["train", "--help"], ["audit", DATA / "dgs/videos.csv"]):
        seconds = min(signdet(folder, *command).seconds for _ in range(5))
        ratio(
            f"signdet {' '.join(map(str, command)).replace(f'{DATA}/', '')}",
            seconds,
            lightning,
            "s",
            True,
        )
