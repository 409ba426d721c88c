"""What `signdet predict` writes, and what it leaves alone."""

from pathlib import Path

import numpy as np
import pytest

import signdet as package
from signdet.formats.elan import read_eaf
from signdet.inference.prediction import Prediction
from tests.support import files
from tests.support.outputs import contents, full_disk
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
        ("in/a.pose --out mine.eaf --force", "links to other.mp4, not to in/a.pose"),
        ("v.mp4 --out mine.eaf --force", "links to other.mp4, not to v.mp4"),
        ("in/a.pose --out mine.csv --plot --force", "mine.png: is not from `signdet predict`"),
        ("in/a.pose --out new.eaf --video gone.mp4", "gone.mp4: is no video"),
        ("in/a.pose --out a.json --clips clips", "Name its video with --video"),
        ("in/a.pose --out a.json --threshold 2", "threshold is 2.0"),
        ("in/a.pose --out a.txt", "no kind of output"),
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
        assert signdet.run(*command, "--force", "--threshold", 0.9) == 1

    assert contents("out") == before
    assert "2 skipped" in signdet(*command)


def test_a_full_disk_leaves_the_old_plot_with_its_elan_file(signdet, demo_run):
    files.write_eaf("a.eaf", {"Gloss": ("x" * 400_000, [(0, 1)])}, [("a.mp4", 0)])
    command = ("predict", demo_run, "in/a.pose", "--out", "a.eaf", "--plot", "--force")
    signdet(*command)
    before = contents(".")
    assert len(before["a.png"]) < 200_000 < len(before["a.eaf"])

    with full_disk(room=200_000):
        assert signdet.run(*command, "--threshold", 0) == 1

    assert contents(".") == before


def test_an_output_that_was_predicted_anew_by_itself_is_not_taken_for_done(signdet, demo_run):
    signdet("predict", demo_run, "in", "--out", "out")
    signdet("predict", demo_run, "in/a.pose", "--fps", 50, "--out", "out/a.json", "--force")
    files.write("out/b.json", "corrected")

    signdet.run("predict", demo_run, "in", "--out", "out")

    assert statuses("out") == ["kept", "skipped"]
    assert [row["seconds"] for row in rows_of("out/summary.csv")] == ["2.0", "4.0"]


def test_an_elan_file_of_another_video_takes_the_input_once_the_user_says_it_shows_that_video(
    signdet, demo_run
):
    files.write_eaf("talk.eaf", {"Gloss": ("x", [(0, 1)])}, [("wide.mp4", 0), ("near.mp4", 0.5)])
    end = package.load(demo_run)("in/a.pose").segments[-1][1]

    signdet("predict", demo_run, "in/a.pose", "--out", "talk.eaf", "--video", "near.mp4")

    assert read_eaf(Path("talk.eaf")).tiers["signing"].stretches[-1][1] == pytest.approx(end - 0.5)


def test_another_inputs_plot_is_replaced_only_if_it_or_its_output_is_named(signdet, demo_run):
    other = files.write_pose("other.pose", files.skeleton(2))
    signdet("predict", demo_run, "in/a.pose", "--out", "a.json", "--plot")
    before, command = contents("."), ("predict", demo_run, other, "--out", "a.csv", "--force")

    assert "a.png: was made from another input" in signdet.fails(*command, "--plot")
    assert contents(".") == before
    signdet(*command, "--plot", "a.png")
    assert contents(".")["a.png"] != before["a.png"]
    signdet("predict", demo_run, "in/a.pose", "--out", "a.csv", "--plot", "--force")
    assert contents(".")["a.png"] == before["a.png"]


def test_time_with_nobody_in_it_has_no_signing_and_stands_beside_every_result(signdet, demo_run):
    frames = files.skeleton(4, signing=[(0, 4)])
    frames[20:95] = 0  # from 0.8 s to 3.8 s
    for name in "ab":
        files.write_pose(f"in/{name}.pose", frames)
    words = "nobody in the picture 75.0 % of the time"
    command = "predict", demo_run, "--threshold", 0, "--min-pause", 9, "--padding", 1

    assert words in signdet(*command, "in/a.pose", "--out", "a.json", "--plot", "a.svg")

    found = json_of("a.json")
    assert words in Path("a.svg").read_text()
    assert (found["nobody_seconds"], found["nobody_share"]) == (3, 0.75)
    assert np.flatnonzero(np.equal(found["probabilities"], 0)).tolist() == list(range(20, 95))
    assert [(one["start"], one["end"]) for one in found["segments"]] == [(0, 0.8), (3.8, 4)]
    for _ in ("done", "skipped"):
        assert words in signdet(*command, "in", "--out", "out")
        shares = [(row["signing_share"], row["nobody_share"]) for row in rows_of("out/summary.csv")]
        assert shares == [("0.25", "0.75")] * 2


def test_the_commands_are_functions_that_return_what_they_found(demo_run):
    one = package.predict(demo_run, "in/a.pose", out="a.eaf", threshold=0)
    many = package.predict(demo_run, ["in"], out="out", format="csv", threshold=0)

    assert (one.segments, one.tiers) == ([(0, 4)], ["signing"])
    assert [(row.recording, row.signing_seconds) for row in many.rows] == [("a", 4), ("b", 4)]
    assert many.ok and rows_of(many.table)[0]["status"] == "done"
    assert rows_of(package.export(demo_run, out="scores.csv"))
    with pytest.raises(package.SigndetError, match="people is 'everybody'"):
        package.predict(demo_run, "in", out="out", people="everybody")


def test_a_table_names_a_recording_without_signing():
    Prediction(25, np.zeros(50), []).write_csv(Path("a.csv"), "quiet")

    assert rows_of("a.csv") == [{"recording": "quiet", "start": "", "end": ""}]
