"""A user's extractor, corpus and scheme: what they get, and what they cannot get past."""

import json
import shutil
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from tests.support.files import edit, plain, skeleton, write, write_pose, write_video
from tests.support.running import REPOSITORY, json_of, only_run, result_of

LAB = ("--config-dir", "mine", "experiment=lab", "dataset=studio", "dataset.root=studio")
TRAIN = ("train", *LAB, "trainer.max_epochs=1", "datamodule.min_steps=2", "workers=1")
TRUSTED = ("lab.models.EncoderDetector", "lab.features.Wrists", "lab.encoders.GruEncoder")


@pytest.fixture(autouse=True)
def lab(in_a_folder_of_its_own, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    shutil.copytree(REPOSITORY / "examples/lab", "mine", ignore=shutil.ignore_patterns("*.pyc"))
    for number, (signer, take) in enumerate((s, t) for s in "abcdef" for t in "12"):
        write_pose(f"studio/{signer}/{take}.pose", skeleton(signing=[(0, 1)], x=300 + number))
        write(f"studio/{signer}/{take}.json", "[[0, 1]]")
    yield
    forget_the_lab()


def forget_the_lab():
    for name in [name for name in sys.modules if name.partition(".")[0] == "lab"]:
        del sys.modules[name]


def test_a_class_at_any_depth_needs_trust_and_is_not_imported_without(signdet):
    signdet(*TRAIN)
    forget_the_lab()
    predict = ("predict", only_run(), "studio/a/1.pose", "--out", "a.json", "--config-dir", "mine")
    trust = [f"--trust={name}" for name in TRUSTED]

    assert trust[2].replace("=", " ") in signdet.fails(*predict, *trust[:2])
    assert "lab" not in sys.modules
    spec = json_of(only_run() / "detector.json")
    honest = json.dumps(spec)
    trap = json.dumps([{"_target_": "os.mkdir", "_args_": ["ran"]}])
    write(only_run() / "detector.json", honest.replace('"layers": 1', f'"layers": {trap}'))
    assert "--trust os.mkdir" in signdet.fails(*predict, *trust) and not Path("ran").exists()
    write(only_run() / "detector.json", honest)
    signdet(*predict, *trust)

    forget_the_lab()
    edit("mine/lab/encoders.py", "[0]", "[0] * 2")
    assert "has changed since training" in signdet.fails(*predict, *trust, "--force")


BY_TAKE = "{r.id: ('train', 'dev', 'test')[n % 3] for n, r in enumerate(recordings)}"
BY_SIGNER = "{r.id: partition_of[r.signer] for r in recordings if r.signer}"


def test_a_scheme_is_held_to_its_claim_of_independence(signdet):
    edit("mine/lab/schemes.py", BY_SIGNER, BY_TAKE)
    assert "share" in signdet.fails(*TRAIN)

    forget_the_lab()
    edit("mine/lab/schemes.py", "independent = True", "independent = False")
    signdet(*TRAIN, "output_dir=shared")

    partitions = result_of(only_run("shared"))["partitions"]
    assert (partitions["test_seen"]["signers"], partitions["test_unseen"]["signers"]) == (2, 2)


def test_a_corpus_cannot_give_the_same_footage_to_two_signers(signdet):
    shutil.copy("studio/a/1.pose", "studio/c/1.pose")

    message = signdet.fails(*TRAIN)

    assert "a-1" in message and "c-1" in message


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("schemes", '"dev"', '"tuning"', "EveryNth.assign returned"),
        ("schemes", "import Recording,", "import Recordings, Recording,", "'Recordings'"),
        ("corpora", '"signing")', '"gesture")', "gesture"),
        ("corpora", "{signer}-{pose.stem}", "{signer}", "listed twice"),
        ("features", "axis=1))", "axis=1)).T", "shape (4, 50) for 50 frames"),
        ("features", "return np.nan_to_num(", "return np.nan * (", "a-1"),
    ],
)
def test_a_mistake_in_a_part_is_named(signdet, file, old, new, message):
    edit(f"mine/lab/{file}.py", old, new)

    assert message in signdet.fails(*TRAIN)


def test_a_video_extractor_gets_the_pictures_at_its_own_rate(signdet):
    write(
        "mine/lab/colour.py",
        "import signdet\nclass Colour(signdet.VideoExtractor):\n    fps, size = 5, 8\n"
        "    def values(self, pictures):\n        return pictures.mean(axis=(1, 2))",
    )
    write("mine/features/colour.yaml", "_target_: lab.colour.Colour")
    write_video("corpus/a.mp4", [plain((200, 0, 0))] * 25 + [plain((0, 0, 200))] * 25)
    write("corpus/recordings.csv", "recording,signer,video\na,x,a.mp4")
    write("corpus/labels.csv", "recording,start,end,label\na,0,1,signing")

    signdet("prepare", *LAB[:2], "dataset=custom", "dataset.root=corpus", "features=colour")

    with h5py.File(*Path("data").rglob("a.h5")) as file:
        np.testing.assert_allclose(file["features"], [[200, 0, 0]] * 5 + [[0, 0, 200]] * 5, atol=6)
