"""Running one side of a comparison in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("SIGNDET_TEST_DATA", ROOT.parent / "shared/data")).resolve()


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float  # the peak of the process and its children together
    lines: list[tuple[float, str]]  # standard error, with the time of each line
    output: str
    cpu_seconds: float

    @property
    def answer(self):
        return json.loads(self.output.splitlines()[-1])

    def when(self, start):
        return [seconds for seconds, line in self.lines if line.startswith(start)]


def measure(*command, folder=ROOT, one_core=False):
    def pin():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    lines, peak, began = [], 0, time.perf_counter()
    before = sum(os.times()[2:4])
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen(
            list(map(str, command)),
            cwd=folder,
            stdout=output,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": str(ROOT)},
            preexec_fn=pin if one_core else None,
        )
        os.set_blocking(process.stderr.fileno(), False)
        while True:
            running = process.poll() is None
            text = (process.stderr.read() or b"").decode(errors="replace")
            lines += [(time.perf_counter() - began, line) for line in text.splitlines()]
            if not running:
                break
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(one.memory_info().rss for one in family))
            except psutil.NoSuchProcess:
                pass
            time.sleep(min(0.2, 0.005 + (time.perf_counter() - began) / 200))
        if process.returncode:
            sys.exit("\n".join(line for _, line in lines[-30:]))
        output.seek(0)
        seconds, cpu_seconds = time.perf_counter() - began, sum(os.times()[2:4]) - before
        return Measured(seconds, peak / 1e6, lines, output.read(), cpu_seconds)


def signdet(folder, *arguments):
    return measure(sys.executable, "-m", "signdet", *arguments, folder=folder)


def call(function, *arguments, one_core=False):
    """A benchmark module's function. Arguments arrive as text, and it returns JSON values."""
    code = (
        f"import json, sys; from {function.__module__} import {function.__name__} as f; "
        "print(json.dumps(f(*sys.argv[1:])))"
    )
    return measure(sys.executable, "-c", code, *arguments, one_core=one_core)


def keras(name, *arguments):
    script = ROOT / "benchmarks/keras_baselines.py"
    return measure(ROOT / ".venv-keras/bin/python", script, name, *arguments).answer


def ratio(title, ours, baseline, unit, less_is_better=False):
    factor = baseline / ours if less_is_better else ours / baseline
    print(f"{title}: {ours:,.4g} against {baseline:,.4g} {unit}: {factor:.1f}x", flush=True)


def verdict(target, measured, met):
    print(f"{target}: {'met' if met else 'MISSED'} ({measured})", flush=True)
