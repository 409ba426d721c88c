import shutil
import subprocess

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from signdet.commands.main import COMMANDS
from signdet.config.overrides import adapt
from tests.support.files import write
from tests.support.running import REPOSITORY, finish, imported_by, start

HEAVY = {"torch", "pytorch_lightning", "hydra"}


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_help_loads_nothing_heavy(command):
    assert imported_by(*command, "--help").isdisjoint(HEAVY)


def test_audit_and_split_load_nothing_heavy():
    write("t.csv", "recording,signer\n1,a\n2,b\n3,c\n")

    assert imported_by("split", "t.csv", "--out", "s.csv").isdisjoint(HEAVY)
    assert imported_by("audit", "s.csv").isdisjoint({*HEAVY, "matplotlib", "scipy"})


@pytest.mark.parametrize(
    "path", ["a b", "Körper=1", "it's", "C:\\data\\", "a\\'b", "(x)[1]", "2026", "a,b"]
)
def test_any_path_survives_the_override_grammar(path):
    (override,) = OverridesParser.create().parse_overrides([adapt(f"dataset.root={path}", False)])

    assert override.value() == path


def test_an_option_that_takes_one_value_is_not_given_two(signdet):
    command = ("predict", "run", "a.pose", "--out", "a.json", "--crop", "right", "--crop", "left")

    assert "--crop is given twice" in signdet.fails(*command)


def test_any_name_can_be_printed_to_a_pipe_of_windows(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    write("t.csv", "recording,signer,split\na,Łukasz,train\nb,Łukasz,test\n")

    assert "share 1 signer(s): \\u0141ukasz" in finish(start("audit", "t.csv"))


@pytest.mark.parametrize("flag", [["--info"], ["--info", "defaults"], ["--cfg", "job"]])
def test_hydras_own_flags_answer(flag):
    assert "pose_lstm" in finish(start("train", *flag))


def test_git_ignores_outputs_at_the_top_and_no_source_folder_of_their_names():
    shutil.copy(REPOSITORY / ".gitignore", ".")
    subprocess.run(["git", "init", "--quiet"], check=True)
    outputs = [f"{name}/a.py" for name in ("data", "runs", "build", "wandb")]

    asked = ["git", "check-ignore", *outputs, *(f"src/signdet/{path}" for path in outputs)]

    assert subprocess.run(asked, capture_output=True, text=True).stdout.split() == outputs
