"""Running a folder again never loses what is done."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from signdet.formats.elan import read_eaf
from tests.support import files
from tests.support.outputs import contents
from tests.support.running import finish, json_of, needs_mediapipe, rows_of, start


def write_input(path, seconds):
    """An input's length tells in the tables which one it is."""
    return files.write_pose(path, files.skeleton(seconds))


@pytest.fixture
def predict(signdet, published):
    """Returns the exit code. With this threshold, each person has one span of all their time."""
    write_input("in/a.pose", 1)
    write_input("in/deep/b.pose", 2)

    def run(*options, inputs=("in",), out="out"):
        return signdet.run("predict", published, *inputs, "--out", out, "--threshold", 0, *options)

    return run


def summary(out="out"):
    rows = rows_of(f"{out}/summary.csv")
    return [(row["recording"], row["status"], float(row["seconds"] or 0)) for row in rows]


def spans():
    return [
        (row["recording"], row["person"], float(row["end"])) for row in rows_of("out/spans.csv")
    ]


def outputs():
    return {name: data for name, data in contents("out").items() if name.endswith(".json")}


@pytest.mark.parametrize("kind", ["json", "csv", "eaf"])
def test_people_all_adds_the_refused_inputs_to_the_finished_ones(signdet, predict, kind):
    people = [files.skeleton(3, x=x) for x in (250, 900)]
    files.write_pose("in/call.pose", np.stack(people, axis=1))
    assert predict("--format", kind) == 1 and "--people all" in signdet.err

    assert predict("--format", kind, "--people", "all") == 0

    assert summary() == [("a", "skipped", 1), ("call", "done", 3), ("deep/b", "skipped", 2)]
    expected = [("a", "", 1), ("call", "person-1", 3), ("call", "person-2", 3), ("deep/b", "", 2)]
    assert spans() == expected and "2 input(s) were done without --people all" in signdet.err
    assert predict("--format", kind) == 0 and spans() == expected
    # Now the call is refused again, but its result stays.
    assert predict("--format", kind, "--force") == 1 and spans() == expected
    assert [status for _, status, _ in summary()] == ["done", "kept", "done"]


@pytest.mark.parametrize("change", ["option", "input"])
def test_a_result_that_no_longer_fits_is_kept_and_named_until_force_replaces_it(predict, change):
    predict()
    before, options = outputs(), ("--min-signing", 1.5) if change == "option" else ()
    if change == "input":
        write_input("in/a.pose", 3)

    assert predict(*options) == 1

    assert summary()[0] == ("a", "kept", 1) and "--force" in rows_of("out/summary.csv")[0]["error"]
    assert outputs() == before and spans() == [("a", "", 1), ("deep/b", "", 2)]
    assert predict(*options, "--force") == 0
    assert spans() == [*([("a", "", 3)] if change == "input" else []), ("deep/b", "", 2)]


def test_fewer_inputs_leave_the_other_rows_until_their_outputs_are_deleted(predict):
    predict()
    before = spans()

    assert predict(inputs=["in/deep"]) == 0 and spans() == before
    Path("in/deep/b.pose").unlink()
    assert predict("--force") == 0 and spans() == before
    assert summary() == [("a", "done", 1), ("deep/b", "skipped", 2)]

    Path("out/deep/b.json").unlink()
    assert predict() == 0 and summary() == [("a", "skipped", 1)]


@pytest.mark.parametrize("force", [(), ("--force",)])
@pytest.mark.parametrize("together", [False, True])
def test_a_new_input_with_a_name_in_use_gets_another(predict, force, together):
    predict()
    before, inputs = outputs(), ["in", "later"] if together else ["later"]
    write_input("later/a.pose", 3)

    assert predict(*force, inputs=inputs) == predict(inputs=inputs) == 0

    assert [seconds for _, _, seconds in summary()] == [1, 2, 3] and summary()[0][0] == "a"
    assert before.items() < outputs().items() and len(outputs()) == 3


@pytest.mark.parametrize("moved", [["in", "later"], ["out"], ["in", "later", "out"]])
def test_the_outputs_and_the_inputs_can_be_moved(predict, moved):
    write_input("later/a.pose", 3)  # its name has a hash of its path
    predict(inputs=["in", "later"])
    before = summary()
    Path("elsewhere").mkdir()
    now = {name: name for name in ("in", "later", "out")}
    now |= {name: shutil.move(name, "elsewhere") for name in moved}

    for options, status in (((), "skipped"), (("--force",), "done")):
        assert predict(*options, inputs=[now["in"], now["later"]], out=now["out"]) == 0
        assert summary(now["out"]) == [(name, status, seconds) for name, _, seconds in before]


@pytest.mark.parametrize("kind", ["json", "eaf"])
@pytest.mark.parametrize("renamed", [False, True])
def test_a_stop_just_before_or_after_an_output_is_replaced_leaves_its_true_row(
    predict, monkeypatch, kind, renamed
):
    predict("--format", kind)
    rename = Path.replace

    def stop(partial, path):
        if renamed or path.name != f"a.{kind}":
            rename(partial, path)
        if path.name == f"a.{kind}":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", stop)
        assert predict("--format", kind, "--min-signing", 1.5, "--force") == 130
    predict("--format", kind)

    if kind == "eaf":
        (tier,) = read_eaf(Path("out/a.eaf")).tiers.values()
    count = len(tier.annotations if kind == "eaf" else json_of("out/a.json")["segments"])
    assert summary()[0] == ("a", "kept" if renamed else "skipped", 1)
    assert count == len(spans()) - 1 == (0 if renamed else 1)


@pytest.mark.parametrize("kind", ["json", "eaf"])
def test_force_spares_what_the_user_predicted_into_the_folder_from_another_input(
    signdet, published, predict, kind
):
    predict("--format", kind, inputs=["in/deep"])
    signdet("predict", published, write_input("other.pose", 3), "--out", f"out/a.{kind}")
    before = contents("out")[f"a.{kind}"]

    assert predict("--format", kind, "--force") == 1

    assert "made from another input" in signdet.err and contents("out")[f"a.{kind}"] == before


def test_a_tier_that_the_user_has_signed_stays_done_and_a_renamed_one_makes_room(predict):
    predict("--format", "eaf")
    signed, renamed = Path("out/a.eaf"), Path("out/deep/b.eaf")
    signed.write_text(signed.read_text().replace('ANNOTATOR="signdet ', 'ANNOTATOR="Anna ', 1))
    renamed.write_text(renamed.read_text().replace('TIER_ID="signing"', 'TIER_ID="first try"'))

    assert predict("--format", "eaf") == 0

    assert list(read_eaf(signed).tiers) == ["signing"]
    assert list(read_eaf(renamed).tiers) == ["first try", "signing"]


def test_two_commands_at_once_leave_the_rows_of_both(published):
    for day, seconds in (("day1", 1), ("day2", 2)):
        for number in range(6):
            write_input(f"{day}/{day}-{number}.pose", seconds)

    both = [start("predict", published, day, "--out", "out") for day in ("day1", "day2")]

    assert all("6 done" in finish(process) for process in both)
    assert sorted(seconds for _, _, seconds in summary()) == [1] * 6 + [2] * 6


@pytest.mark.parametrize("kind", ["json", "csv", "eaf"])
def test_a_name_that_cannot_be_written_is_listed_and_the_others_go_on(predict, kind):
    # A name has at most 255 bytes. Both clash with themselves in another case, and so grow.
    for name in (os.fsdecode(b"m\xfcller"), "x" * 250, "X" * 250, "手" * 76):
        write_input(f"in/{name}.pose", 3)

    assert predict("--format", kind) == 1

    errors = {row["recording"][:9]: row["error"] for row in rows_of("out/summary.csv")}
    assert "not UTF-8" in errors["m\\xfcller"] and "name too long" in errors["x" * 9]
    assert [name for name, _, _ in spans()] == ["a", "deep/b", "手" * 76]


def test_a_path_that_is_too_long_for_a_record_does_not_stop_the_others(predict):
    write_input(Path("in", *["x" * 200] * 3, "c.pose"), 3)

    for _ in range(2):
        predict()
        assert [name for name, _, _ in spans()][:2] == ["a", "deep/b"] and len(summary()) == 3


def test_an_input_that_cannot_be_read_is_listed_and_the_others_go_on(predict):
    Path("in/circle.pose").symlink_to("circle.pose")
    Path("in/gone.pose").symlink_to("nowhere")

    assert predict() == 1

    assert [status for _, status, _ in summary()] == ["done", "failed", "done", "failed"]


@needs_mediapipe
def test_a_gif_in_a_folder_is_an_input(predict):
    first, *others = (Image.fromarray(files.plain(20 * number)) for number in range(10))
    first.save("in/room.gif", save_all=True, append_images=others, duration=100)

    assert predict() == 0

    assert summary()[-1] == ("room", "done", 1)  # ten pictures of 100 ms


def test_a_row_stays_when_its_output_in_a_subfolder_is_predicted_anew_by_itself(predict):
    predict()
    predict("--fps", 50, "--force", inputs=["in/deep/b.pose"], out="out/deep/b.json")

    assert predict(inputs=["in/a.pose"]) == 0

    assert summary() == [("a", "skipped", 1), ("deep/b", "skipped", 1)]  # 50 frames at 50 fps


def test_an_output_folder_inside_another_keeps_its_rows_to_itself(predict):
    predict(out="out/first")

    assert predict() == 0

    assert summary() == [("a", "done", 1), ("deep/b", "done", 2)]


def test_files_that_are_passed_over_are_named(signdet, predict):
    files.write("in/notes.txt", "")
    files.write("in/deep/talk.rare", "")
    Path("in/linked").symlink_to("deep")

    assert predict(out="in") == predict(out="in") == 0

    assert "Passed over 3 " in signdet.err
    assert "in/deep/talk.rare, in/linked, in/notes.txt" in signdet.err
