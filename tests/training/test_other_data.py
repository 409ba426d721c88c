"""Runs whose settings agree but whose files differ are different runs."""

import json
from pathlib import Path

import timm
import torch
from safetensors.torch import save_file

from tests.support import files
from tests.support.corpora import custom_corpus, siw_video
from tests.support.running import (
    BRIEF,
    json_of,
    result_of,
    runs_in,
)


def test_other_backbone_weights_are_neither_resumed_nor_pooled(signdet):
    rows = [row for name in "abc" for row in siw_video(Path("siw"), name, "SSSSSnnnnn")]
    files.write("siw/groundtruth.txt", "\n".join(rows))
    command = (
        *("train", "dataset=siw", "dataset.root=siw", "features.backbone=resnet10t", *BRIEF),
        *("features.size=32", "datamodule.segment_frames=5", "features.weights=w.safetensors"),
    )
    for seed in (0, 1):
        torch.manual_seed(seed)
        save_file(timm.create_model("resnet10t").state_dict(), "w.safetensors")
        signdet(*command, "resume=true")
        assert "Epoch 1" in signdet.err

    for as_in_the_first_release in (False, True):
        for run in runs_in("runs") * as_in_the_first_release:
            result = {k: v for k, v in result_of(run).items() if k != "weights_digest"}
            result["format"] = 1
            files.write(run / "result.json", json.dumps(result))
        signdet(*command, "resume=true")
        assert "finished already" in signdet.err
        signdet("report", "runs")
        report = json_of("runs/report.json")
        assert len({one["study"] for one in report["conditions"]}) == 2 and not report["unused"]


def test_models_from_other_poses_with_the_same_labels_are_evaluated_apart(signdet):
    corpus = ("dataset=custom", f"dataset.root={custom_corpus()}")
    for size in (100.0, 120.0):
        files.write_pose("corpus/poses/0.pose", files.skeleton(size=size))
        signdet("train", *corpus, *BRIEF, "output_dir=trained")

    for run in runs_in("trained"):
        signdet("evaluate", run, "dataset=demo", "dataset.regulars=0", "dataset.visitors=2")
    signdet("report", "runs")

    report = json_of("runs/report.json")
    assert len({one["study"] for one in report["conditions"]}) == 2 and not report["unused"]
