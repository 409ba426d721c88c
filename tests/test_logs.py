import io
import logging
import os
import subprocess
import sys
from pathlib import Path

from signdet.system.logs import log_to_stderr, output_to


class WindowsConsole(io.TextIOBase):
    """Like WriteConsoleW, it fails when its descriptor no longer leads to the console."""

    def __init__(self, descriptor):
        self.descriptor, self.console, self.shown = descriptor, os.fstat(descriptor), ""

    def write(self, text):
        if not os.path.samestat(os.fstat(self.descriptor), self.console):
            raise OSError(6, "The handle is invalid")
        self.shown += text
        return len(text)


def test_a_jobs_log_gets_all_output_also_in_a_windows_console(monkeypatch):
    monkeypatch.setattr(sys, "stdout", WindowsConsole(1))
    monkeypatch.setattr(sys, "stderr", WindowsConsole(2))
    log_to_stderr()

    with output_to("job.log"):
        print("from Python")
        logging.getLogger("signdet").warning("from the log")
        os.write(2, b"from compiled code\n")
    print("afterwards")

    assert Path("job.log").read_text() == "from Python\nwarning: from the log\nfrom compiled code\n"
    assert (sys.stdout.shown, sys.stderr.shown) == ("afterwards\n", "")


CANCELLING = """
import time, warnings
from signdet.system.workers import each

with warnings.catch_warnings():  # as around every job
    outcomes = each(time.sleep, [0, 600, 600, 600], "Working", 2)
    next(outcomes)
del outcomes
"""


def test_jobs_that_are_cancelled_late_print_nothing():
    done = subprocess.run([sys.executable, "-c", CANCELLING], capture_output=True, text=True)

    assert (done.returncode, done.stderr) == (0, "")
