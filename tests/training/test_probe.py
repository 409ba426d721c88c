import shutil
from pathlib import Path

import pytest

from signdet import probe, train
from tests.support import files
from tests.support.running import BRIEF, json_of, result_of, runs_in

EIGHT = ("dataset.regulars=8", "dataset.takes=4", "dataset.visitors=3", "dataset.seconds=10")
OWN = """
import torch
from signdet.models import FrameModel

class Convolved(FrameModel):
    def __init__(self, input_size, hidden_size, dropout):
        super().__init__()
        layers = torch.nn.Conv1d(input_size, 16, 3, padding=1), torch.nn.Conv1d(16, 1, 1)
        self.layers, self.unused = torch.nn.Sequential(*layers), torch.nn.ReLU()

    def forward(self, features, mask):
        return self.layers(features.mT)[:, 0]

class Bare(FrameModel):
    def __init__(self, input_size, hidden_size, dropout):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.zeros(input_size))

    def forward(self, features, mask):
        return features @ self.weights
"""


@pytest.mark.parametrize("model", ["pose_lstm", "pose_tcn", "vgg_rnn features=flow"])
def test_signers_are_recognised_by_their_habits_and_not_without_any(model):
    run = train(*EIGHT, *BRIEF, *f"model={model}".split())

    habits, alike = probe(run, "dataset.signer_effect=2"), probe(run, "dataset.signer_effect=0")

    assert (habits.people, habits.people_left_out, habits.chance) == (8, 3, 1 / 8)
    assert habits.features.accuracy > 0.8 and habits.hidden_state.interval[0] > 1 / 8
    assert max(alike.features.accuracy, alike.hidden_state.accuracy, habits.labels.accuracy) < 0.25


def test_a_recording_that_can_be_recognised_does_not_pass_for_its_signer(signdet):
    """Each recording moves at a speed of its own. Anna has most of the time, and one copy."""
    rows = ["recording,signer,pose"]
    for number, signer in enumerate(["anna", "ben", "cem", "cem", "ben", "anna", "dora"]):
        points = files.skeleton(60 if signer == "anna" else 6, signing=[(0, 60)])
        points[:, 8:] *= 1 + number
        files.write_pose(f"own/{number}.pose", points)
        rows.append(f"r{number},{signer},{number}.pose")
    shutil.copy("own/6.pose", "own/copy.pose")
    files.write("own/recordings.csv", "\n".join([*rows, "copy,dora,copy.pose\n"]))
    labels = "".join(f"{name},0,6,signing\n" for name in ["copy", *(f"r{n}" for n in range(7))])
    files.write("own/labels.csv", f"recording,start,end,label\n{labels}")
    run = train(*EIGHT, *BRIEF)

    found = probe(run, "dataset=custom", "dataset.root=own", "dataset.complete=true")

    assert (found.people, found.people_left_out) == (3, 1)
    assert found.features.accuracy <= 0.5 and found.features.interval is None
    assert "two recordings each" in signdet.fails("probe", run.folder, "dataset.takes=1")
    assert "seed would have no effect" in signdet.fails("probe", run.folder, "seed=1")


def test_a_users_model_is_probed_at_its_last_layer_or_says_why_not(signdet):
    files.write("mine/nets.py", OWN)
    commands = []
    for name in ("nets.Convolved", "nets.Bare"):
        run = train(*EIGHT, *BRIEF, f"model._target_={name}", config_dir="mine")
        commands.append(("probe", run.folder, "--config-dir", "mine", "--trust", name))
    convolved, bare = commands

    shown = signdet(*convolved)
    assert "(input of layers.1)" in shown and "synthetic" in shown and "studio" in shown
    assert "layers.0, layers.1, unused" in signdet.fails(*convolved, "--layer", "head")
    assert "never calls unused" in signdet.fails(*convolved, "--layer", "unused")
    assert "hidden state" not in signdet(*bare) and "cannot be read" in signdet.err


def test_the_folds_of_a_study_are_evaluated_together(signdet):
    folds = ("split.folds=3", "split.fold=0,1,2", "output_dir=study")
    signdet("train", "-m", *EIGHT, *BRIEF, *folds)
    others = ("dataset.seed=1", "same_signers=false")

    for name, overrides in {"again": (), "all": ("split=all",), "other": others}.items():
        assert "3 folds" in signdet("evaluate", "study", *overrides, f"output_dir={name}")

    tests = {}
    for name in ("study", "again", "all", "other"):
        signdet("report", name)
        conditions = json_of(Path(name, "report.json"))["conditions"]
        (tests[name],) = (one for one in conditions if one["partition"] == "test")
        assert (tests[name]["signers"], tests[name]["hours"]) == (11, pytest.approx(350 / 3600))
    # On its own corpus, each fold's model is left with the people whom it has not seen.
    for name in ("again", "all"):
        assert tests[name]["accuracy"] == pytest.approx(tests["study"]["accuracy"])
    each = [result_of(run)["partitions"]["test"]["accuracy"] for run in runs_in("other")]
    assert tests["other"]["accuracy"] == pytest.approx(sum(each) / 3)
    assert "claims" in signdet.fails("evaluate", "study", "split=signer_independent")
