"""Running the command as a user does, and reading what it leaves."""

import csv
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from signdet.commands.main import main

REPOSITORY = Path(__file__).parents[2]
SMALL_DEMO = ("dataset.regulars=12", "dataset.takes=4", "dataset.visitors=24", "dataset.seconds=6")
BRIEF = ("trainer.max_epochs=2", "datamodule.min_steps=10")
TINY = (*SMALL_DEMO, *BRIEF)
needs_mediapipe = pytest.mark.skipif(sys.version_info >= (3, 13), reason="MediaPipe has no build")


@dataclass
class Command:
    """In this process, which saves loading torch each time."""

    capture: object

    def run(self, *arguments):
        self.capture.readouterr()
        code = main([str(argument) for argument in arguments])
        self.out, self.err = self.capture.readouterr()
        return code

    def __call__(self, *arguments):
        assert self.run(*arguments) == 0, self.err
        return self.out

    def fails(self, *arguments):
        """The one message that the user gets."""
        assert self.run(*arguments) == 1, self.out
        assert "Traceback" not in self.err
        return self.err[self.err.index("error: ") :]


def require(present, why):
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(why)


def succeed(*arguments):
    assert main([str(argument) for argument in arguments]) == 0


def start(*arguments, **options):
    command = [sys.executable, "-m", "signdet", *map(str, arguments)]
    # Or it would borrow the wandb service of an earlier test, where a user's starts its own.
    env = {name: value for name, value in os.environ.items() if name != "WANDB_SERVICE"}
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env, **options
    )


def finish(process, code=0):
    output = process.communicate(timeout=600)[0]
    assert process.returncode == code, output
    return output


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.01)


def imported_by(*arguments):
    """The top-level modules that a command loads."""
    command = [sys.executable, "-X", "importtime", "-m", "signdet", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    lines = (line for line in done.stderr.splitlines() if line.startswith("import time:"))
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


def runs_in(folder):
    return sorted(path.parent for path in Path(folder).resolve().rglob("result.json"))


def only_run(folder="runs"):
    (run,) = runs_in(folder)
    return run


def json_of(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def result_of(run):
    return json_of(Path(run) / "result.json")


def rows_of(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def wandb_runs(folder):
    """Config, metrics and exit code of each offline run, from wandb's own log."""
    from wandb.proto.wandb_internal_pb2 import Record
    from wandb.sdk.internal.datastore import DataStore

    found = []
    for path in sorted(Path(folder).glob("**/offline-run-*/*.wandb")):
        store, run = DataStore(), {"config": {}, "metrics": {}, "history": [], "exit": None}
        store.open_for_scan(str(path))
        while (raw := store.scan_data()) is not None:
            record = Record.FromString(raw)
            if record.HasField("run"):
                run |= {"id": record.run.run_id, "group": record.run.run_group}
                run |= {"job_type": record.run.job_type, "tags": list(record.run.tags)}
            if record.HasField("exit"):
                run["exit"] = record.exit.exit_code
            parts = {"config": record.config.update, "metrics": record.history.item}
            for name, items in parts.items():
                for item in items:
                    run[name][item.key or ".".join(item.nested_key)] = json.loads(item.value_json)
            if record.HasField("history"):
                run["history"].append(dict(run["metrics"]))
        found.append(run)
    return found
