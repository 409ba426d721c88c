"""Timing a feature on the command line and in Python, on an input and on one ten times as large.

A case makes its input, and returns the call. Each call gets an empty folder and an empty cache. In
Python, the libraries are loaded already, by a first call on the small input.
"""

import os
import pickle
import time
from contextlib import chdir
from itertools import chain
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from benchmarks.measure import call, signdet

_FUNCTIONS = {
    "audit": "audit_table",
    "split": "split_table",
    "report": "write_report",
    "signers": "find_signers",
}


class Call(NamedTuple):
    command: str
    arguments: tuple
    options: dict

    def words(self):
        flags = (
            [f"--{name.replace('_', '-')}", *([] if value is True else [value])]
            for name, value in self.options.items()
        )
        return self.command, *self.arguments, *chain(*flags)

    def in_python(self):
        import signdet

        name = _FUNCTIONS.get(self.command, self.command.replace("-", "_"))
        getattr(signdet, name)(*self.arguments, **self.options)


def command(name, *arguments, **options):
    return Call(name, tuple(map(str, arguments)), options)


def _afresh(folder):
    empty = Path(mkdtemp(dir=folder))
    os.environ["SIGNDET_CACHE"] = str(empty / "cache")
    return empty


def seconds_in_python(file):
    (small, large), seconds = pickle.loads(Path(file).read_bytes()), []
    for one in (small, small, large):
        with chdir(_afresh(Path(file).parent)):
            began = time.perf_counter()
            one.in_python()
            seconds.append(time.perf_counter() - began)
    return seconds[1:]


def compare(folder, cases):
    """`cases` has a title, a function of a folder and a size, and the small size."""
    print("| work | size | command, s | Python, s | peak memory, MB |\n|---|---|---|---|---|")
    for title, case, size in cases:
        calls = [case(Path(mkdtemp(dir=folder)), times * size) for times in (1, 10)]
        runs = [signdet(_afresh(folder), *one.words()) for one in calls]
        (folder / "calls").write_bytes(pickle.dumps(calls))
        cells = (
            (f"{times * size:,}" for times in (1, 10)),
            (f"{run.seconds:.1f}" for run in runs),
            (f"{seconds:.2f}" for seconds in call(seconds_in_python, folder / "calls").answer),
            (f"{run.megabytes:,.0f}" for run in runs),
        )
        print("|", " | ".join([title, *map(" → ".join, cells)]), "|", flush=True)
