"""What a reviewer's decisions do to the spans, the clips and the corpus of a folder."""

import shutil
from math import inf
from pathlib import Path

import numpy as np
import pytest

import signdet as api
from signdet.core.errors import SigndetError
from signdet.corpora.custom import CustomCorpus
from signdet.formats.video import Video
from signdet.inference.decisions import Decision, Lane, Mark
from signdet.inference.prediction import Row, Span
from signdet.system.cache import FileCache
from signdet.system.outputs import Origin, Outputs
from tests.support import files
from tests.support.cartoon import write_cartoon
from tests.support.reviewing import Reviewer, labels_in, spans_in
from tests.support.running import needs_mediapipe, rows_of


@pytest.fixture
def predict(signdet):
    """With this threshold, each person has one span of all their time."""

    def run(*options, inputs="in", out="out", threshold=0, detector="builtin"):
        signdet("predict", detector, inputs, "--out", out, "--threshold", threshold, *options)

    return run


@pytest.fixture
def reviewer(predict):
    files.write_pose("in/a.pose", files.skeleton(10))
    predict()
    return Reviewer()


def lane_with(found, *decisions):
    spans = [Span("", *core, 0.7, None, core) for core in found]
    row = Row("a", "a", seconds=60, spans=spans, boxes={"": None})
    made = [Decision(n, "", None, "", [Mark(*mark)]) for n, mark in enumerate(decisions)]
    return Lane(row, Origin(Path("a"), "a"), "a", "", made)


@pytest.mark.parametrize("seed", range(20))
def test_each_second_has_the_last_verdict_that_covers_it(seed):
    random, expected, decisions = np.random.default_rng(seed), [""] * 60, []
    for _ in range(12):
        start, end = sorted(random.choice(61, 2, replace=False).tolist())
        decisions.append((start, end, str(random.choice(["kept", "rejected", "pause"]))))
        expected[start:end] = [decisions[-1][2]] * (end - start)

    marks = lane_with([], *decisions).marks

    verdicts = ["".join(v for a, b, v in marks if a <= second < b) for second in range(60)]
    assert verdicts == expected and marks == sorted(marks)


@pytest.mark.parametrize(
    ("found", "unchecked"),
    [
        ((9.6, 14.4), []),  # the same span, by another detector
        ((11, 12), []),
        ((9.6, 17), [(14, 17)]),
        ((13.9, 14.6), [(14, 14.6)]),  # mostly a new one
        ((14, 14.1), [(14, 14.1)]),
    ],
)
def test_only_what_is_new_in_another_detectors_span_is_asked_again(found, unchecked):
    spans = lane_with([found], (10, 14, "rejected")).spans

    assert [span.core for span in spans if not span.decision] == unchecked
    assert [span.core for span in spans if span.decision] == [(10, 14)]


def test_the_corpus_has_what_was_checked_and_all_else_is_unlabelled(reviewer, predict):
    assert not Path("out/corpus").exists()
    reviewer("a", "add", to=(1, 2))
    reviewer("a", "move", span=(2, 10), to=(4, 9))

    labels = [(0, 1, "unlabelled"), (1, 2, "signing"), (2, 4, "other"), (4, 9, "signing")]
    assert labels_in() == [("a", *label) for label in (*labels, (9, inf, "other"))]
    assert spans_in() == [(1, 2, "added"), (4, 9, "moved")]
    (entry,) = CustomCorpus(root="out/corpus").scan(FileCache(None)).entries
    assert entry.media.pose.path.samefile("in/a.pose") and not entry.labels.in_doubt(10)


def test_a_checked_video_keeps_its_open_spans_and_undo_goes_back_step_by_step(reviewer):
    first = reviewer("a", "add", to=(4, 5))
    second = reviewer("a", "reject", span=(0, 4))
    third = reviewer("a", "check")
    assert spans_in() == [(0, 4, "rejected"), (4, 5, "added"), (5, 10, "kept")]

    reviewer("a", "undo", number=third)
    assert labels_in()[-1] == ("a", 5, inf, "unlabelled")
    reviewer("a", "undo", number=second)
    reviewer("a", "undo", number=first)

    assert spans_in() == [(0, 10, "")] and labels_in() == []


def test_what_a_later_detector_finds_in_a_checked_video_is_no_signing(reviewer, predict):
    predict("--force", threshold=1)
    reviewer("a", "add", to=(4, 5))
    reviewer("a", "check")

    predict("--force")

    assert spans_in() == [(4, 5, "added")]
    assert labels_in() == [("a", 0, 4, "other"), ("a", 4, 5, "signing"), ("a", 5, inf, "other")]


def test_padding_is_in_the_spans_and_never_in_the_labels(predict, published):
    poses = files.skeleton(10, signing=[(4, 6)])
    poses[:, [3, 4, 6, 7]] = poses[:, [95]]  # the arms move with the hands
    files.write_pose("in/a.pose", poses)
    predict(threshold=0.5, detector=published)
    ((start, end, _),) = spans_in()
    assert 1 < start < end < 9
    predict("--padding", 0.5, "--force", threshold=0.5, detector=published)

    Reviewer()("a", "keep", span=(start, end))

    assert spans_in() == [(round(start - 0.5, 3), round(end + 0.5, 3), "kept")]
    assert labels_in()[1] == ("a", start, end, "signing")


def test_decisions_outlast_other_detectors_thresholds_names_and_places(
    reviewer, predict, published
):
    reviewer("a", "move", span=(0, 10), to=(2, 3))
    Path("elsewhere/deep").mkdir(parents=True)
    shutil.move("in/a.pose", "elsewhere/renamed.pose")
    out = shutil.move("out", "elsewhere/deep")
    Path(out, "a.json").unlink()

    for options in ({"threshold": 1}, {"detector": published}):
        predict("--force", "--people", "all", inputs="elsewhere", out=out, **options)

        assert spans_in(out) == [(2, 3, "moved")]
        (row,) = rows_of(f"{out}/corpus/recordings.csv")
        assert row["pose"] == "../../../renamed.pose" and len(rows_of(f"{out}/summary.csv")) == 1


def test_a_decision_follows_the_person_and_not_their_number(signdet, predict):
    files.write_pose("in/call.pose", np.stack([files.skeleton(4, x=x) for x in (250, 900)], axis=1))
    predict("--people", "all")
    Reviewer()("call, person 2", "reject", span=(0, 4))
    (entry,) = CustomCorpus(root="out/corpus").scan(FileCache(None)).entries
    assert entry.media.pose.open().points(["body/left_shoulder"])[0, 0, 0] == 950

    for options, spans in {
        ("--people", "all", "--crop", "right"): [("person-1", "rejected")],
        ("--crop", "right"): [("", "rejected")],
        ("--crop", "left"): [("", "")],
        ("--people", "all"): [("person-1", ""), ("person-2", "rejected")],
    }.items():
        predict("--force", *options)
        assert [(row["person"], row["decision"]) for row in rows_of("out/spans.csv")] == spans
        assert ("1 decision(s) are about" in signdet.err) == ("left" in options)


@pytest.mark.parametrize(
    ("lefts", "meant"),
    [((100, 140), ["first"]), ((70, 110), []), ((70, 900), ["first"]), ((900, 110), ["second"])],
)
def test_a_decision_is_not_given_to_a_neighbour_whose_box_has_shifted(lefts, meant):
    boxes = {"first": (lefts[0], 0, 400, 400), "second": (lefts[1], 0, 400, 400)}
    row, origin = Row("a", "a", boxes=boxes), Origin(Path("a"), "a")
    made = [Decision(1, "keep", [100, 0, 400, 400], None, [])]

    assert [one for one in boxes if Lane(row, origin, "a", one, made).decisions] == meant


def test_the_corpus_tells_a_presenter_from_the_inset_inside_their_box(predict):
    presenter, inset = files.skeleton(4, x=600, size=200), files.skeleton(4, 25, [(0, 4)], 690, 40)
    inset[..., 1] += 300
    files.write_pose("in/news.pose", np.stack([presenter, inset], axis=1))
    predict("--people", "all")
    for person in (1, 2):
        Reviewer()(f"news, person {person}", "check")

    entries = CustomCorpus(root="out/corpus").scan(FileCache(None)).entries

    assert [entry.media.pose.open().widths()[0] for entry in entries] == [200, 40]
    add_column("out/corpus/recordings.csv", "signer", "presenter", "interpreter")
    assert (
        len(api.prepare("dataset=custom", "dataset.root=out/corpus", "workers=1").recordings) == 2
    )
    # Another detector gives the presenter a slightly different box, which is no other person.
    x, y, width, height = map(int, rows_of("out/corpus/recordings.csv")[0]["crop"].split()[1:])
    inset_crop = rows_of("out/corpus/recordings.csv")[1]["crop"]
    files.edit("out/corpus/recordings.csv", inset_crop, f"person {x + 9} {y} {width - 9} {height}")
    with pytest.raises(SigndetError, match="same footage"):
        api.prepare("dataset=custom", "dataset.root=out/corpus", "workers=1")


def test_other_footage_under_the_same_name_gets_no_labels(signdet, reviewer, predict):
    reviewer("a", "keep", span=(0, 10))
    files.write_pose("in/a.pose", files.skeleton(10, x=500))

    Reviewer()
    assert labels_in() == []
    predict("--force")
    assert labels_in() == [] and spans_in() == [(0, 10, "")]


def test_footage_that_was_replaced_before_the_first_decision_gets_no_labels(reviewer):
    files.write_pose("in/a.pose", files.skeleton(10, x=500))

    reviewer("a", "keep", span=(0, 10))

    assert labels_in() == []


@pytest.mark.parametrize("by", ["predict", "another tab"])
def test_checking_a_video_keeps_no_span_that_the_page_has_not_shown(reviewer, predict, by):
    if by == "predict":
        predict("--force", threshold=1)
        shown = reviewer.lane("a")
        predict("--force")
    else:
        rejection = reviewer("a", "reject", span=(0, 10))
        shown = reviewer.lane("a")
        Reviewer()("a", "undo", number=rejection)

    assert "changed meanwhile" in reviewer.asks("a", "check", stamp=shown["stamp"]).json["error"]
    assert spans_in() == [(0, 10, "")]


def test_predict_leaves_an_imported_corpus_in_its_folder_alone(predict):
    files.write_pose("in/a.pose", files.skeleton())
    Outputs("import-eaf").write({Path("out/corpus/labels.csv"): lambda to: to.write_text("mine")})

    predict()

    assert Path("out/corpus/labels.csv").read_text() == "mine"


def test_the_corpus_reads_keypoints_in_a_subfolder_as_predict_did(predict):
    Path("in/day 1").mkdir(parents=True)
    for name, x in (("in/a.npy", 300), ("in/day 1/a.npy", 500)):
        np.save(name, files.skeleton(4, x=x))
    predict("--fps", 12.5, "--skeleton", "openpose-137")
    Reviewer()("day 1/a", "move", span=(0, 8), to=(1, 6))

    (one,) = api.prepare("dataset=custom", "dataset.root=out/corpus", "workers=1").recordings

    assert (one.id, one.duration, one.class_seconds()[0]) == ("day 1/a", 8, 5)
    predict(
        "--fps", 25, "--skeleton", "openpose-137", "--force"
    )  # the checked times would be other frames now
    assert labels_in() == []


@pytest.mark.parametrize("out", ["in", "in/found"])
def test_the_corpus_is_never_an_input(predict, out):
    files.write_pose("in/a.pose", files.skeleton(10))
    predict(out=out)
    Reviewer(out)("a", "check")

    predict("--force", out=out)

    assert [row["recording"] for row in rows_of(f"{out}/summary.csv")] == ["a"]


def test_a_copy_of_a_video_shares_its_decisions_and_is_in_the_corpus_once(reviewer, predict):
    shutil.copy("in/a.pose", "in/copy.pose")
    predict()

    reviewer("a", "keep", span=(0, 10))

    assert spans_in() == [(0, 10, "kept")] * 2 and len(labels_in()) == 1
    Path("in/copy.pose").rename("in/b.pose")
    Path("in/a.pose").unlink()
    predict()
    assert [row["pose"] for row in rows_of("out/corpus/recordings.csv")] == ["../../in/b.pose"]


@pytest.mark.parametrize("to", [(3, 3), (5, 4), (-1, 2), (9, 10.1), (1, float("nan")), None])
def test_an_impossible_span_is_refused(reviewer, to):
    assert reviewer.asks("a", "add", to=to).status_code == 409 and spans_in() == [(0, 10, "")]


def test_two_servers_lose_nothing_and_a_stale_page_cannot_undo_a_move(reviewer):
    other = Reviewer()
    reviewer("a", "move", span=(0, 10), to=(2, 3))

    assert "changed elsewhere" in other.asks("a", "keep", span=(0, 10)).json["error"]
    other("a", "add", to=(5, 6))

    assert spans_in() == [(2, 3, "moved"), (5, 6, "added")]


@needs_mediapipe
def test_clips_follow_the_decisions(predict):
    def clips():
        listed = {row["clip"] for row in rows_of("out/spans.csv")} - {""}
        assert listed == set(map(str, Path("clips").glob("*.mp4")))
        return {Path(clip).stem: Video(Path(clip)).timing().duration for clip in listed}

    write_cartoon("in/a.mp4", 4, [], fps=10)
    command = "--clips", "clips", "--padding", 0.2
    predict(*command)
    reviewer = Reviewer()
    reviewer("a", "reject", span=(0, 4))
    assert rows_of("out/spans.csv")[0]["clip"] == ""

    for options in ((), ("--force",)):
        predict(*command, *options)
        assert clips() == {}

    reviewer("a", "move", span=(0, 4), to=(1, 2))
    added = reviewer("a", "add", to=(2.1, 4))  # with their padding, the two overlap
    predict(*command)
    assert clips() == pytest.approx({"a_00000800-00002200": 1.4, "a_00001900-00004000": 2.1})
    reviewer("a", "undo", number=added)
    predict(*command)
    assert list(clips()) == ["a_00000800-00002200"]


def add_column(path, name, *cells, separator=","):
    lines = Path(path).read_text().replace(",", separator).splitlines()
    added = (
        f"{line}{separator}{cell}\r\n" for line, cell in zip(lines, [name, *cells], strict=True)
    )
    return files.write(path, "\ufeff" + "".join(added)).read_bytes()


@pytest.mark.parametrize("separator", [",", ";"])
def test_a_users_column_follows_its_span_and_is_never_lost(signdet, reviewer, predict, separator):
    edited = add_column("out/spans.csv", "My Note", "schön", separator=separator)

    predict()
    assert [row["My Note"] for row in rows_of("out/spans.csv")] == ["schön"]
    assert Path("out/spans-edited-1.csv").read_bytes() == edited and "edited-1" in signdet.err
    added = reviewer("a", "add", to=(2, 3))
    assert [row["My Note"] for row in rows_of("out/spans.csv")] == ["", "", "schön"]
    reviewer("a", "undo", number=added)

    predict("--force", threshold=1)  # no span is left for the note
    assert rows_of("out/spans-edited-2.csv")[0]["My Note"] == "schön" and "edited-2" in signdet.err


def test_a_users_column_outlasts_a_spreadsheet_that_drops_leading_zeros(predict):
    files.write_pose("in/007.pose", files.skeleton())
    predict()
    files.edit("out/spans.csv", "\n007,", "\n7,")
    add_column("out/spans.csv", "note", "mine")

    predict()

    assert [(row["recording"], row["note"]) for row in rows_of("out/spans.csv")] == [
        ("007", "mine")
    ]


def test_signers_that_a_user_names_in_the_corpus_stay(reviewer):
    reviewer("a", "add", to=(2, 3))
    add_column("out/corpus/recordings.csv", "signer", "Anna")

    reviewer("a", "check")

    assert CustomCorpus(root="out/corpus").scan(FileCache(None)).entries[0].signer == "Anna"


@pytest.mark.parametrize(
    ("table", "column"), [("spans", "box"), ("summary", "person"), ("summary", "start")]
)
def test_a_users_column_may_have_any_other_name(reviewer, predict, table, column):
    add_column(f"out/{table}.csv", column, "mine")

    predict()

    assert [row[column] for row in rows_of(f"out/{table}.csv")] == ["mine"]


def test_a_table_that_cannot_be_written_loses_no_decision(reviewer):
    Path("out/spans.csv").unlink()
    Path("out/spans.csv").mkdir()

    assert "spans.csv" in reviewer.asks("a", "reject", span=(0, 10)).json["warning"]

    Path("out/spans.csv").rmdir()
    Reviewer()
    assert spans_in() == [(0, 10, "rejected")]


def test_what_cannot_be_reviewed_is_refused(signdet, reviewer):
    assert "holds no predictions" in signdet.fails("review", "in")
    assert "port is 70000" in signdet.fails("review", "out", "--port", 70000)
    own = files.write("out/corpus/labels.csv", "mine")
    assert "labels.csv: is not from" in signdet.fails("review", "out") and own.read_text() == "mine"
    own.unlink()
    files.write("out/decisions.sqlite", "x" * 5000)
    for command in (("review", "out"), ("predict", "builtin", "in", "--out", "out")):
        assert "decisions.sqlite: is damaged" in signdet.fails(*command)
