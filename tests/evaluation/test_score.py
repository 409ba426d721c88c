import json
import tracemalloc
from pathlib import Path

import pytest

from signdet import score
from tests.support.files import write
from tests.support.running import imported_by, json_of, result_of

SCORE = ("score", "p.csv", "--labels", "labels.csv", "--table", "table.csv", "--out", "runs/theirs")


@pytest.fixture(autouse=True)
def corpus(in_a_folder_of_its_own):
    write("table.csv", "recording,signer,seconds,split\nt,x,10,train\na,x,10,test\nb,y,10,test\n")
    write(
        "labels.csv", "recording,start,end,label\na,2,6,signing\na,8,10,unlabelled\nb,0,5,signing\n"
    )


def frames(name, count=20, first=0):
    return "".join(f"{name},{first + n},{0.9 if n < 10 else 0.1}\n" for n in range(count))


def test_segments_become_a_run_with_seen_and_unseen_parts_without_torch(signdet):
    write("p.csv", "recording,start,end\na,3,5\na,4,9\nb,0,4.5\n")

    assert imported_by(*SCORE).isdisjoint({"torch", "hydra"})

    parts = result_of("runs/theirs")["partitions"]
    # In a, 2 to 3 is missed and 6 to 8 a false alarm, of 8 labelled seconds. In b, half a second.
    assert parts["test_seen"]["accuracy"] == pytest.approx(5 / 8)
    assert parts["test"]["accuracy"] == pytest.approx(14.5 / 18)
    signdet("report", "runs")
    assert json_of("runs/report.json")["gaps"][0]["points"] == pytest.approx(62.5 - 95)
    assert "holds a run already" in signdet.fails(*SCORE)


@pytest.mark.parametrize(
    ("rows", "outcome", "accuracy"),
    [
        ("recording,start,end\nb,0,5\n", "count as not signing", 14 / 18),
        ("recording,frame,probability\n" + frames("b"), "are left out", 1),
    ],
)
def test_test_recordings_without_predictions_are_counted_and_named(
    signdet, rows, outcome, accuracy
):
    write("p.csv", rows)

    signdet(*SCORE, *(["--fps", 2] if "frame" in rows else []))

    result = result_of("runs/theirs")
    assert result["missing_predictions"] == ["a"]
    assert result["partitions"]["test"]["accuracy"] == pytest.approx(accuracy)
    assert f"1 test recording(s) have no predictions and {outcome}: a" in signdet("report", "runs")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (frames("a", 19), "has 19 frames for a, but its 10 s at 2 fps are 20"),
        (frames("a", 40), "has 40 frames"),
        (frames("a", first=1), "not numbered 0 to 19"),
        (frames("A"), "row 2: recording 'A' is not in the table"),
        (frames("clips/a.mp4"), "is not in the table, but 'a' is"),
        (frames("z"), "has none of the recordings"),
        ("a,0,87\n", "row 2: 'probability' is 87"),
    ],
)
def test_frames_that_do_not_fit_are_refused(signdet, rows, message):
    write("p.csv", "recording,frame,probability\n" + rows)

    assert message in signdet.fails(*SCORE, "--fps", 2)


def test_predictions_may_cover_more_recordings_than_the_table(signdet):
    write("p.csv", "recording,start,end\na,2,6\nb,0,5\nz,0,99\n")

    signdet(*SCORE)

    assert result_of("runs/theirs")["partitions"]["test"]["accuracy"] == 1
    assert "not in the table, so not used: z" in signdet.err


def test_the_files_may_have_their_own_column_names(signdet):
    write("table.csv", "clip,length,set\nx_1,10,train\nx_2,10,test\ny_1,10,test\n")
    write("labels.csv", "clip,from,to,class\nx_2,0,5,signing\ny_1,0,5,signing\n")
    write("p.csv", "recording,from,to,p\nx_2,0,4,0.9\ny_1,0,2,0.8\n")
    names = {"recording": "clip", "seconds": "length", "split": "set", "start": "from"}
    names |= {"end": "to", "label": "class", "prediction": "p"}
    options = [word for ours, theirs in names.items() for word in (f"--{ours}-column", theirs)]
    assert "It has 'clip', 'length', 'set'. Name yours with --rec" in signdet.fails(*SCORE)

    signdet(*SCORE, *options, "--signer-pattern", "(.)_", "--between-windows", "not_signing")

    parts = result_of("runs/theirs")["partitions"]
    assert [parts[f"test_{p}"]["accuracy"] for p in ("seen", "unseen")] == pytest.approx([0.9, 0.7])


@pytest.mark.parametrize("labels", ["the run's", "the corpus's"])
def test_a_runs_own_scores_reproduce_its_metrics(signdet, sample_run, data, labels):
    path = sample_run / "recordings.jsonl" if labels == "the run's" else data / "sample/labels.csv"
    signdet("export", sample_run, "--out", "p.csv")

    signdet(
        "score", "p.csv", "--labels", path, "--table", sample_run / "split.csv", "--out", "again"
    )

    assert result_of("again")["dataset"] == "sample"
    ours, again = (result_of(run)["partitions"] for run in (sample_run, "again"))
    for name in ("dev", "test"):
        assert again[name].pop("hours_labelled") == pytest.approx(ours[name].pop("hours_labelled"))
        if labels == "the corpus's":  # they do not say when nobody is there
            ours[name]["hours_nobody"] = 0
        assert again[name] == ours[name]


def test_frames_without_a_probability_are_never_dropped_silently(signdet):
    rows = frames("a").replace("0.9", "").replace("0.1", "") + frames("b").replace("0.9", "")
    write("p.csv", "recording,frame,probability\n" + rows)

    signdet(*SCORE, "--fps", 2)

    assert result_of("runs/theirs")["missing_predictions"] == ["a"]
    # Of 8 labelled seconds in a and 10 in b, 5 have a decision.
    assert "unscored" in signdet.out and " 72.2\n" in signdet.out
    signdet("report", "runs")
    for name in ("accuracy.tex", "accuracy.csv", "metrics.tex", "signers.tex"):
        assert "72.2" in Path("runs/report-files", name).read_text()


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"id": 7}, "not in quotes"),
        ({"duration": "10"}, "is not a recording"),
        ({"duration": -1}, "its duration"),
        ({"spans": [{"start": 0, "end": 5, "label": "sign"}]}, "'sign' is none of signing"),
        ({"spans": [{"start": 5, "end": 1, "label": "signing"}]}, "ends before it starts"),
    ],
)
def test_labels_in_a_recordings_jsonl_are_never_dropped_quietly(signdet, wrong, message):
    write("t.csv", "recording,signer,seconds,split\n7,x,10,test\n")
    write("p.csv", "recording,start,end\n7,1,5\n")
    write("l.jsonl", json.dumps({"id": "7", "signer": "x", "duration": 10, "spans": []} | wrong))

    said = signdet.fails(
        "score", "p.csv", "--labels", "l.jsonl", "--table", "t.csv", "--out", "run"
    )

    assert "l.jsonl, line 1" in said and message in said


def accuracy():
    return result_of("runs/theirs")["partitions"]["test"]["accuracy"]


@pytest.mark.parametrize(
    ("column", "yes", "no"),
    [
        ("probability", 0.99, 0.01),
        ("prediction", 1, 0),
        ("is_signing", "TRUE", "FALSE"),
        ("label", 1, 0),
        ("label", "signing", "other"),
    ],
)
def test_windows_count_by_what_was_decided_about_them(signdet, column, yes, no):
    rows = f"a,0,2,{no}\na,2,6,{yes}\na,6,10,{no}\nb,0,5,{yes}\nb,5,10,{no}\n"
    write("p.csv", f"recording,start,end,{column}\n{rows}")

    signdet(*SCORE)

    assert accuracy() == 1


def test_overlapping_windows_with_a_decision_are_averaged(signdet):
    write("p.csv", "recording,start,end,probability\nb,0,6,0.7\nb,4,8,0.1\nb,0,10,\n")

    signdet(*SCORE, "--between-windows", "unscored")

    # From 4 to 6 the mean is 0.4, which misses the second from 4 to 5. Nothing decides 8 to 10.
    assert accuracy() == pytest.approx(7 / 8)


@pytest.mark.parametrize(
    ("answer", "expected"), [("not_signing", (13.9 / 18, 14 / 18)), ("unscored", (5 / 5.1, 1))]
)
def test_one_window_changes_only_its_own_time(signdet, answer, expected):
    """The signing in a is never covered. The last window is a false alarm of 0.1 s, or none."""
    for probability, right in zip((0.51, 0.49), expected, strict=True):
        write("p.csv", f"recording,start,end,probability\nb,0,5,0.9\nb,9,9.1,{probability}\n")
        command = (*SCORE[:-1], probability)
        assert "no window covers 12.9 s of a, b" in signdet.fails(*command)

        signdet(*command, "--between-windows", answer)

        assert result_of(str(probability))["partitions"]["test"]["accuracy"] == pytest.approx(right)


def test_the_run_records_the_command_that_python_stands_for():
    write("p.csv", "recording,start,end\nb,0,5\n")

    run = score("p.csv", labels="labels.csv", table="table.csv", out="r", seed=2, complete=True)

    expected = (
        "signdet score p.csv --labels labels.csv --table table.csv --out r --seed 2 --complete"
    )
    assert run.result.command == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("recording,start,end,score\nb,0,5,0.9\nb,5,10,0.1", "'score' may say which rows"),
        ("recording,start,end,score\nb,0,5,0.9\nb,5,9,0.1\nb,9,10,n/a", "'score' may say"),
        ("recording,start,end,logit\nb,0,5,3.2\nb,5,10,-4", "'logit' may say"),
        ("recording,start,end,label\nb,0,5,signing\nb,5,10,", "row 3: 'label' is ''"),
        ("recording,frame,probability,fps\nb,0,1,2\nb,1,1,4", "row 3: 'fps' is 4"),
        ("recording,start,end,label,prob\nb,0,5,other,0.9", "disagree"),
        ("recording,start,end\nb,500,inf", "starts at 500 s"),
        ("recording,start,end\nb,0,0.005", "seems to be in milliseconds"),
        ("recording,frame,probability,fps\nb,0,1,0.1", "--fps or another row says 2"),
    ],
)
def test_predictions_that_can_be_read_in_two_ways_are_refused(signdet, rows, message):
    write("p.csv", rows)

    assert message in signdet.fails(*SCORE, "--fps", 2)


def test_a_table_in_milliseconds_beside_labels_in_seconds_is_refused(signdet):
    write("table.csv", "recording,signer,seconds,split\na,x,10000,test\nb,y,10000,test\n")
    write("p.csv", "recording,start,end\nb,0,5000\n")

    assert "labels.csv: its rows lie in the first thousandth" in signdet.fails(*SCORE)


def test_one_open_ended_label_does_not_hide_a_table_in_milliseconds(signdet):
    write(
        "table.csv", "recording,signer,seconds,split\na,x,9000,test\nb,y,9000,test\nc,z,9000,test"
    )
    write("labels.csv", "recording,start,end,label\na,0,5,signing\nb,0,5,signing\nc,0,inf,other")
    write("p.csv", "recording,start,end\nb,0,5000\n")

    assert "milliseconds" in signdet.fails(*SCORE, "--complete")


@pytest.mark.parametrize(("meaning", "expected"), [("not_signing", 0.5), ("leave_out", 1)])
def test_a_recording_without_labels_is_what_the_user_says(signdet, meaning, expected):
    write("labels.csv", "recording,start,end,label\na,0,10,signing\n")
    write("p.csv", "recording,start,end\na,0,10\nb,0,10\n")
    assert "(b). If nobody signs in them, add --without-labels" in signdet.fails(*SCORE)

    signdet(*SCORE, "--without-labels", meaning)

    assert accuracy() == expected


def test_two_systems_whose_files_have_one_name_are_two_rows(signdet):
    for system, end in (("one", 5), ("two", 4)):
        path = write(f"{system}/predictions.csv", f"recording,start,end\nb,0,{end}\n")
        signdet("score", path, *SCORE[2:-1], f"runs/{system}")

    signdet("report", "runs")

    report = json_of("runs/report.json")
    assert len({row["study"] for row in report["conditions"]}) == 2 and not report["unused"]


def test_memory_does_not_grow_with_the_hours(signdet):
    def peak(hours):
        names = [f"r{number}" for number in range(hours)]
        table = "".join(f"{name},s{name},3600,test\n" for name in names)
        write("table.csv", f"recording,signer,seconds,split\n{table}")
        write(
            "labels.csv",
            "recording,start,end,label\n" + "".join(f"{n},0,900,signing\n" for n in names),
        )
        write("p.csv", "recording,start,end\n" + "".join(f"{n},360,900\n" for n in names))
        tracemalloc.start()
        signdet(*SCORE[:-1], f"{hours}/run", "--complete")
        signdet("report", hours)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert result_of(f"{hours}/run")["partitions"]["test"]["accuracy"] == pytest.approx(0.9)
        return most

    assert peak(8) * 1.3 > peak(32)
