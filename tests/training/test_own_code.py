"""The user's own code is part of what a run, a cache and a detector are."""

import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import signdet as package
from signdet.core.errors import SigndetError
from tests.support.files import edit, skeleton, write, write_pose
from tests.support.running import TINY, json_of, only_run, result_of, runs_in

MODEL = """
from signdet.models import FrameModel

class Mine(FrameModel):
    def __init__(self, input_size):
        from own_layers import net
        super().__init__()
        self.net = net.Net(input_size, 1)

    def forward(self, features, mask):
        return self.net(features)
"""
NET = """
import random
import numpy as np
from torch import nn
from .scale import SCALE

class Net(nn.Linear):
    def forward(self, x):
        return super().forward(x.asinh() * SCALE)[..., 0] + np.random.normal() + random.random()
"""
EXTRACTOR = """
from dataclasses import replace
from signdet.features.flow import Flow

class Louder(Flow):
    def extract(self, media, stretches):
        features = super().extract(media, stretches)
        return replace(features, blocks=(replace(b, values=b.values * 2) for b in features.blocks))
"""
TRAIN = ("train", "--config-dir", "mine", *TINY, "workers=1", "resume=true")


@pytest.fixture
def fresh(signdet, monkeypatch):
    """Runs a command that imports the user's modules anew, as a new process would."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write("mine/own_model.py", MODEL)
    write("mine/own_layers/net.py", NET)
    write("mine/own_layers/scale.py", "SCALE = 1")
    write("mine/model/mine.yaml", "_target_: own_model.Mine")
    write("mine/own_features.py", EXTRACTOR)
    write("mine/features/louder.yaml", "_target_: own_features.Louder")

    def command(*arguments, fails=False):
        for name in [name for name in sys.modules if name.startswith("own_")]:
            del sys.modules[name]
        return signdet.fails(*arguments) if fails else signdet(*arguments) + signdet.err

    return command


def test_a_model_is_another_once_a_module_that_it_imports_has_changed(fresh):
    fresh(*TRAIN, "model=mine")
    predict = ("predict", only_run(), write_pose("a.pose", skeleton()), "--out", "a.json")
    trust = ("--config-dir", "mine", "--trust")
    edit("mine/own_layers/scale.py", "1", "1  # as it was")
    assert "finished already" in fresh(*TRAIN, "model=mine")

    edit("mine/own_layers/scale.py", "1", "0")

    assert "Epoch 1" in fresh(*TRAIN, "model=mine")
    assert fresh("report", "runs").count("== demo (synthetic), mine, model.code=") == 2
    message = fresh(*predict, *trust, "own_model.Mine", fails=True)
    assert "has changed since training" in message
    fresh(*predict, *trust, message.split()[-1].rstrip("."))


def test_a_model_that_draws_from_numpy_and_random_repeats(fresh):
    for folder in ("one", "two"):
        np.random.seed(len(folder) + ord(folder[0]))
        fresh(*TRAIN, "model=mine", f"output_dir={folder}")

    assert result_of(only_run("one"))["partitions"] == result_of(only_run("two"))["partitions"]


def test_a_subclass_of_flow_has_its_own_cache_and_is_never_loaded_as_flow(fresh):
    fresh("prepare", *(one for one in TINY if one.startswith("dataset")), "workers=1")
    fresh(*TRAIN, "features=louder")
    run, pose = only_run(), write_pose("a.pose", skeleton(signing=[(0, 1)]))
    own = ("--config-dir", "mine", "--trust", "own_features.Louder")

    assert "--trust own_features.Louder" in fresh(
        "predict", run, pose, "--out", "a.json", fails=True
    )
    fresh("predict", run, pose, "--out", "a.json", *own)
    fresh("evaluate", run, "output_dir=again", "workers=1", *own)

    assert (
        result_of(only_run("again"))["partitions"]["test"] == result_of(run)["partitions"]["test"]
    )
    assert len(json_of("a.json")["probabilities"]) == 50
    with pytest.raises(SigndetError, match="whole files only"):
        package.load(run, trust=["own_features.Louder"]).stream()

    edit("mine/own_features.py", "* 2", "* 3")
    assert "Epoch 1" in fresh(*TRAIN, "features=louder") and len(runs_in("runs")) == 2
    sums = []
    for path in Path("data").rglob("synthetic-000-0.h5"):
        with h5py.File(path) as file:
            sums.append(file["features"][()].sum())
    assert np.sort(sums) / min(sums) == pytest.approx([1, 2, 3])


def test_no_stored_file_says_where_our_classes_live(demo_run):
    for name in ("result.json", "detector.json"):
        assert "signdet." not in (demo_run / name).read_text()
