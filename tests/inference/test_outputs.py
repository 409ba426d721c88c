"""What `signdet predict` writes, and what it leaves alone."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from signdet.formats.elan import read_eaf
from signdet.inference.detector import Detector
from signdet.inference.findings import Findings
from signdet.inference.outputs import Prediction
from tests.support import files
from tests.support.outputs import contents, forget_receipts, full_disk
from tests.support.running import json_of, rows_of


@pytest.fixture(autouse=True)
def inputs(in_a_folder_of_its_own):
    for name in "ab":
        files.write_pose(f"in/{name}.pose", files.skeleton(4, signing=[(1, 3)]))


def statuses(folder="in"):
    return [row["status"] for row in rows_of(f"{folder}/summary.csv")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in/a.pose --out a.json --format csv", "does not end in .csv"),
        ("in/a.pose --out a.json --video v.mp4", "Leave --video out"),
        ("in/a.pose --out out --format eaf --video v.mp4", "takes neither --video"),
        ("in/a.pose --out out --plot a.pdf", "nor a file name after --plot"),
        ("in/a.pose --out mine.eaf --video v.mp4", "links to other.mp4, not to v.mp4"),
        ("in/a.pose --out mine.eaf --plot", "mine.png: was edited, or is not from"),
        ("in/a.pose --out mine.json", "mine.json: was edited, or is not from"),
        ("in/a.pose --out op/a_0_keypoints.json --plot a.txt --force", "no kind of figure"),
        ("op --fps 25 --out op/a_0_keypoints.json --force", "is also an input"),
        ("v.mp4 --out a.json --fps 25", "--fps is for"),
        ("in --out out --fps 25", "--fps is for"),
        ("in --out out --crop middle", "the crop is 'middle'"),
        ("in --out mine.json", "need a folder"),
        ("in --out mine.png", "is a file, not a folder"),
        ("in --out in", "summary.csv: is not from `signdet predict`"),
        ("in --out in --force", "summary.csv: is not from `signdet predict`"),
    ],
)
def test_a_refusal_changes_nothing(signdet, demo_run, arguments, message):
    for name in ("v.mp4", "mine.png", "mine.json", "in/summary.csv", "op/a_0_keypoints.json"):
        files.write(name, "mine")
    files.write_eaf("mine.eaf", {"Gloss": ("x", [(0, 1)])}, [("other.mp4", 0)])
    before = contents(".")

    assert message in signdet.fails("predict", demo_run, *arguments.split())
    assert contents(".") == before


def test_the_runs_own_files_are_never_outputs(signdet, demo_run):
    command = ("predict", demo_run, "in/a.pose", "--force", "--out")

    assert "is also an input" in signdet.fails(*command, demo_run / "result.json")


def test_an_export_replaces_neither_the_runs_files_nor_the_users(signdet, demo_run):
    mine, command = files.write("mine.csv", "mine"), ("export", demo_run, "--out")

    assert "is also an input" in signdet.fails(*command, demo_run / "split.csv", "--force")
    assert "--force" in signdet.fails(*command, mine)
    assert mine.read_text() == "mine"


def test_annotated_files_in_a_folder_gain_a_tier_once(signdet, demo_run):
    files.write_eaf("in/a.eaf", {"Gloss": ("x", [(0, 1)])}, [("a.mp4", 0.5)])
    command = ("predict", demo_run, "in", "--out", "in", "--format", "eaf")

    for options, status in (((), "done"), ((), "skipped"), (("--force",), "done")):
        signdet(*command, *options)

        assert statuses() == [status] * 2
        tiers, unshifted = read_eaf(Path("in/a.eaf")).tiers, read_eaf(Path("in/b.eaf")).tiers
        assert list(tiers) == ["Gloss", "signing"] and tiers["Gloss"].stretches == ((0, 1),)
        end = unshifted["signing"].stretches[-1][1]
        assert tiers["signing"].stretches[-1][1] == pytest.approx(end - 0.5)


def test_force_spares_the_users_files_that_have_an_outputs_name(signdet, demo_run):
    mine = [files.write("in/a.json", "my metadata"), files.write("in/b.png", "my thumbnail")]

    assert signdet.run("predict", demo_run, "in", "--out", "in", "--plot", "--force") == 1

    assert statuses() == ["failed", "failed"]
    assert [path.read_text() for path in mine] == ["my metadata", "my thumbnail"]


def test_a_full_disk_leaves_the_old_outputs_and_they_still_count_as_done(signdet, demo_run):
    command = ("predict", demo_run, "in", "--out", "out")
    signdet(*command)
    before = contents("out")

    with full_disk():
        assert "out/a.json: File too large" in signdet.fails(*command, "--force")

    assert contents("out") == before
    assert "2 skipped" in signdet(*command)


def test_an_output_that_was_predicted_anew_by_itself_is_not_taken_for_done(signdet, demo_run):
    signdet("predict", demo_run, "in", "--out", "out")
    signdet("predict", demo_run, "in/a.pose", "--fps", 50, "--out", "out/a.json", "--force")
    files.write("out/b.json", "corrected")

    signdet.run("predict", demo_run, "in", "--out", "out")

    assert statuses("out") == ["failed", "skipped"]


def test_a_folder_of_release_0_2_0_is_known(signdet, demo_run):
    command = ("predict", demo_run, "in", "--out", "out", "--plot")
    signdet(*command)
    forget_receipts("out")
    Path("out/spans.csv").unlink()
    files.write(
        "out/summary.csv", "recording,input,status,seconds,signing_seconds,signing_share,error\n"
    )
    for path in Path("out/.done").iterdir():
        if isinstance(note := json_of(path), dict):
            files.write(
                path, json.dumps({key: note[key] for key in ("made", "seconds", "signing")})
            )

    assert "2 skipped" in signdet(*command)
    assert rows_of("out/summary.csv")[0]["nobody_share"] == "0.0" and rows_of("out/spans.csv")
    assert "2 done" in signdet(*command, "--force")


def test_time_with_nobody_in_it_stands_beside_every_result(signdet, demo_run, monkeypatch):
    predict = Detector.predict
    monkeypatch.setattr(Detector, "predict", lambda *a: replace(predict(*a), nobody_seconds=3.0))
    words = "nobody in the picture 75.0 % of the time"

    assert words in signdet("predict", demo_run, "in/a.pose", "--out", "a.json", "--plot", "a.svg")
    assert words in Path("a.svg").read_text()
    assert (json_of("a.json")["nobody_seconds"], json_of("a.json")["nobody_share"]) == (3, 0.75)
    for _ in ("done", "skipped"):
        assert words in signdet("predict", demo_run, "in", "--out", "out")
        assert [row["nobody_share"] for row in rows_of("out/summary.csv")] == ["0.75"] * 2


def test_a_table_names_a_recording_without_signing():
    Findings(Prediction(25, np.zeros(50), [])).write_csv(Path("a.csv"), "quiet")

    assert rows_of("a.csv") == [{"recording": "quiet", "start": "", "end": ""}]
