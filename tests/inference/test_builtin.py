"""The detector in the package. These tests hold for any weights that `make builtin` trains."""

import json
import shutil
from pathlib import Path

import numpy as np
import torch

import signdet as api
from signdet.jobs.builtin import pack
from signdet.runs.run import BUILTIN, Run
from tests.support.corpora import custom_corpus
from tests.support.files import edit, skeleton, write, write_pose
from tests.support.running import BRIEF, imported_by, json_of, only_run


def packaged():
    return {path: path.read_bytes() for path in BUILTIN.rglob("*") if path.is_file()}


def test_it_predicts_and_exports_without_torch_and_leaves_the_package_alone(data):
    before = packaged()
    shutil.copy(data / "sample/poses/10445.pose", "talk.pose")

    modules = imported_by("predict", "builtin", "talk.pose", "--out", "talk.json")
    modules |= imported_by("export", "builtin", "--out", "detector.onnx")

    assert not modules & {"torch", "pytorch_lightning", "onnx", "requests"}
    assert json_of("talk.json")["segments"] and Path("detector.onnx").is_file()
    assert packaged() == before


def test_its_export_is_that_of_its_weights_with_todays_code(data):
    shutil.copytree(BUILTIN, "copy")  # an ordinary run, which is exported anew
    poses = data / "wild/poses/p001-01.pose"

    shipped, exported = (api.load(run)(poses).probabilities for run in ("builtin", "copy"))

    np.testing.assert_allclose(shipped, exported, atol=1e-4)


def test_it_is_small_and_holds_no_labels_and_no_paths():
    assert sum(map(len, packaged().values())) < 2_000_000
    recordings = Run.open_finished("builtin").recordings.values()
    assert all(one.footage and not (one.spans or one.reading) for one in recordings)
    assert not {key for one in recordings for key in one.columns} - {"corpus", "local_ids"}
    assert not [path for path, own in packaged().items() if b'"/' in own and path.suffix == ".json"]


def test_a_run_in_a_folder_called_builtin_is_never_taken_for_it(signdet, demo_run):
    shutil.copytree(demo_run, "builtin")
    write_pose("a.pose", skeleton())

    assert "also a folder" in signdet.fails("predict", "builtin", "a.pose", "--out", "a.json")
    assert "also a folder" in signdet.fails("train", "init_from=builtin")
    assert Run.open_finished("./builtin").result.synthetic
    assert not api.load(BUILTIN).spec.synthetic


def signers(run, partition):
    return set(run.result.partitions[partition].counts)


def trained_on(corpus):
    builtin = Run.open_finished("builtin")
    recordings = (builtin.recordings[e.recording] for e in builtin.split.partitions["train"])
    return [one for one in recordings if one.columns["corpus"] == corpus]


def evaluated(root):
    return api.evaluate("builtin", "dataset=custom", f"dataset.root={root}", "workers=1")


def test_a_signer_id_is_one_of_its_own_only_if_it_names_its_source():
    local, named = trained_on("wild")[0].signer, trained_on("wlasl-signs")[0].signer
    custom_corpus(names="abc")
    edit("corpus/recordings.csv", "a,s0", f"a,{local}")
    edit("corpus/recordings.csv", "b,s1", f"b,{named}")

    run = evaluated("corpus")

    assert (signers(run, "test_seen"), signers(run, "test_unseen")) == ({named}, {local, "s2"})


def test_its_training_footage_is_known_renamed_and_trimmed(data):
    copied, *_, trimmed = trained_on("wild")
    custom_corpus(names=["mine", trimmed.id, "later", "new"])
    shutil.copy(data / f"wild/poses/{copied.id}.pose", "corpus/poses/0.pose")
    other = next(o for o in trained_on("wild") if o.signer not in (copied.signer, trimmed.signer))
    edit("corpus/recordings.csv", ",s1,", f",{trimmed.signer},")
    edit("corpus/recordings.csv", ",s2,", f",{other.signer},")
    write("corpus/labels.csv", Path("corpus/labels.csv").read_text() + "mine,1.2,inf,other\n")

    run = evaluated("corpus")

    assert {item.recording for item in run.result.left_out} == {"mine", trimmed.id}
    assert (signers(run, "test_seen"), signers(run, "test_unseen")) == ({other.signer}, {"s3"})


def test_fine_tuning_brings_its_model_and_features_and_can_be_packed(signdet):
    custom_corpus()
    corpus = "dataset=custom", "dataset.root=corpus", "workers=1"

    signdet("train", "init_from=builtin", *corpus, *BRIEF, "optimizer.lr=0", "model.dropout=0.25")
    pack(Run.open(only_run()), Path("packed"))

    start, tuned = (json_of(run / "detector.json") for run in (BUILTIN, Path("packed")))
    assert (tuned["features"], tuned["points"]) == (start["features"], start["points"])
    assert tuned["model"]["arguments"]["dropout"] == 0.25
    first = [
        next(iter(torch.load(run / "checkpoints/best.ckpt")["state_dict"].values()))
        for run in (BUILTIN, Path("packed"))
    ]
    torch.testing.assert_close(*first)
    inherited = Path("packed/inherited/0/recordings.jsonl").read_text().splitlines()
    assert {json.loads(line)["id"] for line in inherited} == set(Run.open(BUILTIN).recordings)
    assert not [
        p for p in Path("packed").rglob("*.*") if str(Path.cwd()).encode() in p.read_bytes()
    ]


def test_it_has_neither_a_corpus_nor_scores(signdet):
    assert "dataset.root=DIR" in signdet.fails("evaluate", "builtin")
    assert "Evaluate it" in signdet.fails("export", "builtin", "--out", "scores.csv")
