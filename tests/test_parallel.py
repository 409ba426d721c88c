"""Workers in a process of their own, so that all they print is seen."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from signdet.system.workers import each
from tests.support import files
from tests.support.running import finish, start, wait_for

SCRIPT = """
import os, pathlib, time
from signdet.core.errors import SigndetError
from signdet.system.workers import each

def work(job):
    pathlib.Path(f"{job}.started").touch()
    if job == 0:
        %s
    time.sleep(600)

try:
    list(each(work, range(50), "Working", 2))
except SigndetError as error:
    print(error)
"""


def script(first_job, **options):
    command = [sys.executable, "-c", SCRIPT % first_job]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def said(output):
    """All but the progress bar."""
    return [line for line in output.splitlines() if line.strip() and "%|" not in line]


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("raise SigndetError('No room.')", "No room."),
        ("os._exit(9)", "A worker process was killed"),
    ],
)
def test_a_workers_failure_is_one_line_and_ends_the_others(failure, message):
    (line,) = said(finish(script(failure)))

    assert line.startswith(message)


def test_workers_end_with_a_parent_whom_getppid_goes_on_naming():
    files.write(
        "site/sitecustomize.py", "import os\nfirst = os.getppid()\nos.getppid = lambda: first"
    )
    process = script("pass", env=os.environ | {"PYTHONPATH": str(Path("site").resolve())})
    wait_for(lambda: len(list(Path().glob("*.started"))) == 2, process)

    process.kill()

    process.communicate(timeout=120)  # returns only once the workers have closed their output too


@pytest.mark.parametrize("moment", ["starting", "working"])
def test_ctrl_c_while_preparing_is_one_line(moment):
    corpus = ("dataset.regulars=0", "dataset.visitors=200", "dataset.seconds=600")
    process = start(
        *("prepare", *corpus, "workers=2"),
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    if moment == "starting":
        wait_for(lambda: "Computing" in process.stdout.readline(), process)  # after their launch
    else:
        wait_for(lambda: any(Path().glob("data/*/*/features/*.h5")), process)
    assert len(psutil.Process(process.pid).children()) >= 2

    os.killpg(process.pid, signal.SIGINT)  # as a terminal does

    output = finish(process, 130)
    assert "Traceback" not in output and "Warning" not in output
    assert output.splitlines()[-1].startswith("Interrupted")


def test_workers_run_in_the_folder_of_each_call(monkeypatch):
    for name in ("first", "second"):
        Path(name).mkdir()
        monkeypatch.chdir(name)

        found = each(os.path.abspath, ["a", "b"], "Working", 2)

        assert sorted(found) == [str(Path.cwd() / job) for job in "ab"]
