"""The commands that load no heavy library, against starting Python and doing nothing."""

import sys

from benchmarks.measure import DATA, measure, signdet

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
