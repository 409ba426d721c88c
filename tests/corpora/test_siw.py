from pathlib import Path

import h5py
import numpy as np
import pytest

from signdet.core.recordings import Recording, fit_spans, stretches_of
from signdet.corpora.siw import SiwCorpus
from signdet.system.cache import FileCache
from tests.support import files
from tests.support.corpora import siw_corpus, siw_video
from tests.support.running import json_of, result_of, rows_of, runs_in

SMALL = ("features.backbone=resnet18.a1_in1k", "features.size=32")


def scan(lines):
    files.write("siw/groundtruth.txt", "\r\n".join(lines))
    return SiwCorpus(root="siw").scan(FileCache(Path("cache")))


@pytest.mark.parametrize(
    ("fps", "labelled_at"), [(25, 25), (30, 30), (30, 60), (25, 30), (30, 25), (24, 25)]
)
def test_labels_keep_their_times_at_whatever_rate_the_video_came(fps, labelled_at):
    catalogue = scan(siw_video("siw", "a", "n" * 20 + "SS" + "PPP", fps, labelled_at))

    ((start, end),) = stretches_of(catalogue.entries[0].labels.spans, "signing")

    assert (start, end) == pytest.approx((16, 17.6), abs=0.02)
    assert bool(catalogue.remarks) == (fps != labelled_at)


def test_labels_at_a_rate_that_cannot_be_told_are_left_out():
    catalogue = scan(siw_video("siw", "a", "SSSS", fps=25, labelled_at=30, extra=9))

    assert catalogue.entries == []
    assert "another frame rate" in catalogue.left_out[0].reason


def test_the_last_label_holds_for_one_step_and_the_rest_is_unlabelled():
    siw_video("siw", "a", "SSS")

    (entry,) = scan(["a 0 S", "", "a 5 ?", "a 10 P", "a 10 P"]).entries

    labels = Recording("a", None, 2.4, fit_spans(entry.labels.spans, 2.4, "")).frame_labels(
        25, 0, 60
    )
    assert labels.tolist() == [0] * 5 + [-1] * 5 + [1] * 5 + [-1] * 45


def test_every_real_video_fits_its_rows(data):
    catalogue = SiwCorpus(root=str(data / "sample")).scan(FileCache(Path("cache")))

    assert (len(catalogue.entries), catalogue.remarks) == (127, [])


@pytest.mark.parametrize("short", [["a 10"], ["a"], ["a n"], ["10 n"], ["a 10", "a"]], ids=str)
def test_the_time_of_a_short_row_is_unlabelled_and_the_row_is_named(short):
    lines = siw_video("siw", "a", "SS")
    lines[2 : 2 + len(short)] = short

    catalogue = scan(lines)

    recording = Recording("a", None, 1.6, fit_spans(catalogue.entries[0].labels.spans, 1.6, ""))
    lost = 5 * len(short)
    assert recording.frame_labels(25, 0, 40).tolist() == [0] * 10 + [-1] * lost + [0] * (30 - lost)
    (remark,) = catalogue.remarks
    assert "groundtruth.txt lacks a field in row 3" in remark


def test_a_short_row_between_two_videos_costs_neither_of_them_a_label():
    catalogue = scan([*siw_video("siw", "a", "S"), "a 2000", "b", *siw_video("siw", "b", "S")])

    for entry in catalogue.entries:
        assert stretches_of(entry.labels.spans, "signing") == [(0, pytest.approx(0.8))]
    assert len(catalogue.entries) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [("a 0 S\na five S\n", "groundtruth.txt, row 2"), ("a,0,S\n", "no row of three fields")],
)
def test_a_bad_row_is_named(signdet, text, message):
    files.write("siw/groundtruth.txt", text)

    assert message in signdet.fails("prepare", "dataset=siw", "dataset.root=siw")


def test_the_papers_study_runs_to_a_report(signdet):
    siw_corpus("siw")
    preset = ("experiment=paper_siw", "dataset.root=siw", *SMALL, "trainer.max_epochs=3")

    signdet("train", "-m", *preset)
    signdet("train", *preset, "split=overlap_subset")
    report = signdet("report", "runs")

    runs = {result_of(run)["split"]: run for run in runs_in("runs")}
    shuffled, whole = (result_of(runs[name]) for name in ("original", "signer_independent"))
    assert shuffled["segments"] == {"train": 30, "dev": 4, "test": 4}  # 38 labelled ones
    assert shuffled["statistics"]["leaks"] and not whole["statistics"]["leaks"]
    assert len(rows_of(runs["signer_independent"] / "split.csv")) == 10
    assert 0 <= whole["partitions"]["test"]["accuracy_three_class"] <= 1
    assert result_of(runs["overlap_subset"])["partitions"]["test_unseen"]["accuracy"] is None
    for text in ("video-independent", "no unseen video is left", "89.3", "113934", "10 of the 11"):
        assert text in report
    assert json_of("runs/report.json")["gaps"][0]["without"] == "video-independent"
    with h5py.File(next(Path("data").rglob("-x3.h5"))) as file:
        assert file["features"].dtype == np.float16
        assert (len(file["features"]), file["computed"][()].tolist()) == (120, [[0, 80]])
    assert "whole segment(s) of 99 frames" in signdet.fails(
        "train", *preset, "split=signer_independent", "datamodule.segment_frames=99"
    )


def test_real_videos_train_by_person_where_signers_are_given(signdet, data):
    sample = data / "sample"
    people = {row["signer"]: row for row in rows_of(sample / "recordings.csv")}
    Path("siw/videos").mkdir(parents=True)
    for row in list(people.values())[8:24]:
        (Path("siw") / row["video"]).symlink_to(sample / row["video"])
    Path("siw/groundtruth.txt").symlink_to(sample / "groundtruth.txt")

    signdet(
        *(
            "train",
            "-m",
            "dataset=siw",
            "dataset.root=siw",
            f"dataset.signers={sample}/recordings.csv",
        ),
        *(
            "split=original,signer_independent",
            SMALL[0],
            "features.size=96",
            "trainer.max_epochs=2",
        ),
    )

    for result in map(result_of, runs_in("runs")):
        assert (result["status"], result["unit"]) == ("finished", "signer")
        assert result["signer_source"] == "recordings.csv"
        assert len(result["left_out"]) == 127 - 16
