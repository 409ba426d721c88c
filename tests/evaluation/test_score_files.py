"""Predictions in a file for each video, and scoring without a table."""

from pathlib import Path

import pytest

from tests.support import files
from tests.support.files import write, write_eaf
from tests.support.outputs import write_tiers
from tests.support.running import result_of, rows_of

REST = ("--labels", "labels.csv", "--table", "table.csv", "--out", "run")
SRT = "1\n00:00:01,000 --> 00:00:03,000\n{}\n\n2\n00:00:04,000 --> 00:00:09,000\n{}\n"
# Each says that there is signing from 1 to 3 s, or that there is none.
FORMS = {
    ".csv": ("start,end\n1,3\n", "start,end\n"),
    ".mp4.csv": ("Start;End;Label\n1;3,0;signing\n3;10;other\n", ""),
    ".tsv": ("recording\tstart\tend\ntalk\t1\t3\n", "recording\tstart\tend\nquiet\t\t\n"),
    ".srt": (SRT.format("<i>Hello</i>", "[Music]"), ""),
    ".de.srt": (SRT.format("Hallo", "(a signal)"), SRT.format("[Music]", "♪")),
    ".en-GB.srt": (SRT.format("[signing]", "Not signing"), "\n"),
    ".mp4.vtt": ("WEBVTT\n\n00:01.000 --> 00:03.000\nsigning\n", "WEBVTT\n"),
    ".txt": ("Found\t\t00:00:01.000\t00:00:03.000\t00:00:02.000\t\n", ""),
}


@pytest.fixture(autouse=True)
def corpus(in_a_folder_of_its_own):
    write("table.csv", "recording,signer,seconds,split\ntalk,p1,10,test\nquiet,p2,10,test\n")
    write("labels.csv", "recording,start,end,label\ntalk,1,2,signing\nquiet,0,5,signing\n")


def scored():
    test = result_of("run")["partitions"]["test"]
    return pytest.approx((test["hours"] * 3600, test["accuracy"]))


@pytest.mark.parametrize("suffix", [*FORMS, ".mp4.eaf"])
def test_each_file_serves_the_recording_that_it_is_named_after(signdet, suffix):
    if suffix in FORMS:
        for name, text in zip(("talk", "deep/quiet"), FORMS[suffix], strict=True):
            write(f"found/{name}{suffix}", text)
    else:
        write_eaf("found/talk.mp4.eaf", {"Found": (None, [(1, 3)])})
        write_eaf("found/quiet.eaf", {})

    signdet("score", "found", *REST)

    # One second of talk is falsely marked, and five of quiet are missed.
    assert scored() == (20, 14 / 20)
    is_empty = suffix in FORMS and not FORMS[suffix][1]
    note = f"These files are empty, and count as no signing: quiet{suffix}."
    assert result_of("run")["notes"] == [note] * is_empty


def test_windows_and_frames_may_come_in_a_file_for_each_video(signdet):
    write("found/talk.csv", "from,to,p\n0,1,0.2\n1,3,0.9\n3,10,0.1\n")
    write("found/quiet.csv", "frame,p\n" + "".join(f"{n},{n < 4}\n" for n in range(10)))
    names = ("--start-column", "from", "--end-column", "to", "--prediction-column", "p")

    signdet("score", "found", *REST, *names, "--fps", 1)

    assert scored() == (20, 18 / 20)


def test_missing_and_surplus_files_are_named_in_the_run(signdet):
    write("table.csv", "recording,signer,seconds,split\ntalk,p1,10,test\ntalk_2,p2,10,test\n")
    write("labels.csv", "recording,start,end,label\ntalk,1,2,signing\ntalk_2,0,5,signing\n")
    write_eaf("found/talk.eaf", {})
    for name in ("other.srt", "talk_2.json", "talk.mp4", ".DS_Store"):
        write(f"found/{name}", "")

    signdet("score", "found", *REST)

    assert scored() == (10, 0.9)
    assert result_of("run")["notes"] == [
        "1 file(s) in found are not used: other.srt.",
        "1 test recording(s) have no predictions and are left out: talk_2.",
    ]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"talk.csv": "start,end\n", "talk.srt": ""}, "are all named after talk"),
        ({"a/talk.csv": "start,end\n", "b/talk.csv": "start,end\n"}, "are all named after talk"),
        ({"Talk.csv": "start,end\n", "quiet.srt": ""}, "It may be 'Talk'"),
        ({"talk.json": "{}"}, "no file is named after a recording (talk, quiet); it has talk.json"),
        ({"talk.csv": "recording,start,end\nquiet,1,2\n"}, "recording 'quiet' is not in"),
        ({"talk.csv": "start,end,person\n1,2,1\n3,4,2\n"}, "row 3: is about a second person"),
        ({"talk.csv": "1.0,3.0\n"}, "needs the columns start,end"),
        ({"talk.csv": "start,end\n1000,3000\n"}, "the recording lasts 10.000 s"),
        ({"talk.srt": SRT.format("sign", "no sign")}, "'no sign', which may mean that nobody"),
        ({"talk.srt": SRT.format("p=0.93", "p=0.12")}, "'p=0.12', which may mean that nobody"),
        ({"talk.srt": SRT.format("sign", "gesture")}, "'gesture', which may mean that nobody"),
        ({"talk.srt": SRT.format("2.7", "-3.1")}, "'-3.1', which may mean that nobody"),
        ({"talk.srt": SRT.format("", "")}, "no cue has any text"),
        ({"talk.txt": "1.0\t3.0\t1\n3.0\t9.0\t0\n"}, "'0', which may mean that nobody"),
        ({"talk.txt": "A\t\t1.0\t2.0\tx\nB\t\t1.0\t2.0\tx\n"}, "--prediction-tier one of A, B"),
    ],
)
def test_files_that_can_be_read_in_two_ways_are_refused(signdet, given, message):
    for name, text in given.items():
        write(f"found/{name}", text)

    assert message in signdet.fails("score", "found", *REST)


def test_somebodys_elan_file_does_not_displace_the_predictions_beside_it(signdet):
    write_eaf("found/talk.eaf", {"Gloss": (None, [(1, 2)])})
    write("found/talk.srt", FORMS[".srt"][0])

    assert "are all named after talk" in signdet.fails("score", "found", *REST)


def video(path, seconds):
    files.write_video(path, [files.plain(9)] * (5 * seconds), fps=5)


def test_glosses_are_scored_without_a_table(signdet):
    video("films/cam.mp4", 12)
    glosses = {"Gloss": ("Anna", [(1, 3), (5, 6), (8, 9), (10, 10.5)])}
    write_eaf("talk.eaf", glosses, [("file:///gone/cam.mp4", 0)])
    found = [(1.2, 3.5), (4.9, 5.9), (6.5, 7), (8.4, 9)]
    write_tiers(Path("talk.eaf"), {"signing": found}, None, ["cam"], False)

    said = signdet("score", "talk.eaf", "--labels", "talk.eaf", "--label-tier", "G*", *REST[4:])

    # Missed: 0.2 + 0.1 + 0.4 + 0.5. Falsely marked: 0.5 + 0.1 + 0.5. The starts are off by 0.2,
    # -0.1 and 0.4, and the ends by 0.5, -0.1 and 0.
    row = ["talk", "12.00", "4.50", "1.20", "1.10", "0.20", "0.10"]
    assert [list(one.values()) for one in rows_of("run/mistakes.csv")] == [row]
    assert row in [line.split() for line in said.splitlines()]
    assert "Of 3 start(s), 1 are early and 2 late. The farthest is 0.40 s off" in said
    assert rows_of("run/split.csv")[0]["signer"] == "Anna"
    assert "Independence is not checked" in said
    assert "share 0" not in signdet("report", "run")


def test_each_participant_is_a_recording_and_predictions_may_have_the_videos_name(signdet):
    video("truth/cam.mp4", 10)
    write_eaf("truth/one.eaf", {"Gloss": ("Anna", [(0, 1)])}, [("cam.mp4", 1)])
    write("found/cam.srt", FORMS[".srt"][0])
    files.write_pose("truth/two.pose", files.skeleton(8))
    write("truth/two.txt", "Gloss A\tanna\t0.0\t4.0\tX\nGloss B\tBen\t4.0\t8.0\tY\n")
    write("found/two.txt", "a\tAnna\t0.0\t3.0\t\nb\tBen\t2.0\t8.0\t\n")
    tiers = ("--label-tier", "Gloss*", "--prediction-tier", "*")

    signdet("score", "found", "--labels", "truth", *tiers, *REST[4:])

    seconds = [tuple(row.values())[:5] for row in rows_of("run/mistakes.csv")]
    assert seconds == [
        ("one", "9.00", "1.00", "0.00", "1.00"),  # the transcript begins a second into its video
        ("two_Ben", "8.00", "4.00", "0.00", "2.00"),
        ("two_anna", "8.00", "4.00", "1.00", "0.00"),
    ]
    assert result_of("run")["partitions"]["test"]["signers"] == 2


def test_a_length_is_never_guessed(signdet):
    write("talk.srt", FORMS[".srt"][0])
    write("labels.csv", "recording,start,end,label\ntalk,1,2,signing\n")
    command = ("score", "talk.srt", *REST[:2], *REST[4:])
    assert "--media" in signdet.fails(*command)
    video("a/talk.mp4", 4)
    video("b/talk.mp4", 5)
    assert "differ in length" in signdet.fails(*command)

    signdet(*command, "--media", "b")

    assert scored() == (5, 0.8)


def test_a_file_does_not_serve_a_recording_whose_id_only_begins_with_its_name(signdet):
    write("table.csv", "recording,signer,seconds,split\ntalk_1,p1,10,test\ntalk_2,p2,10,test\n")
    write("labels.csv", "recording,start,end,label\ntalk_1,1,2,signing\ntalk_2,0,5,signing\n")
    for name in ("talk_1.srt", "talk.srt"):
        write(f"found/{name}", FORMS[".srt"][0])

    signdet("score", "found", *REST)

    assert scored() == (10, 0.9)


def test_a_videos_name_serves_only_where_it_leaves_no_doubt(signdet):
    glosses = {"Gloss": ("Anna", [(1, 2)])}
    for folder in "ab":
        video(f"truth/{folder}/talk.mp4", 4)
        write_eaf(f"truth/{folder}/talk.eaf", glosses, [("talk.mp4", 0)])
    video("truth/ben.mp4", 4)
    write_eaf("truth/pair.eaf", glosses, [("ben.mp4", 0), ("anna.mp4", 0)])
    write("found/a/talk.csv", "start,end\n")
    write("found/ben.csv", "start,end\n0,4\n")

    signdet("score", "found", "--labels", "truth", *REST[4:])

    assert [row["recording"] for row in rows_of("run/mistakes.csv")] == ["a/talk"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("one,1,2\ncam,1,2\n", "'cam' is no recording. Use ids such as 'two_Ben'"),
        ("one,1,2\ntwo,1,2\n", "'two' is no recording. Use ids such as 'two_Ben'"),
        ("three,1,2\n", "has none of the recordings"),
    ],
)
def test_segments_under_another_id_do_not_count_as_nothing_found(signdet, rows, message):
    video("truth/one.mp4", 4)
    video("truth/cam.mp4", 4)
    write_eaf("truth/one.eaf", {"A": ("Anna", [(1, 2)])})
    write_eaf("truth/two.eaf", {"A": ("Anna", [(1, 2)]), "B": ("Ben", [(2, 3)])}, [("cam.mp4", 0)])
    write("p.csv", f"recording,start,end\n{rows}")

    said = signdet.fails("score", "p.csv", "--labels", "truth", "--label-tier", "*", *REST[4:])

    assert message in said


def test_segments_that_count_frames_are_not_read_as_seconds(signdet):
    write("talk.csv", "start,end\n2,6\n")
    assert "Leave out --fps" in signdet.fails("score", "talk.csv", *REST, "--fps", 2)

    write("talk.csv", "start_frame,end_frame\n2,6\n")
    names = ("--start-column", "start_frame", "--end-column", "end_frame")
    assert "count frames" in signdet.fails("score", "talk.csv", *REST, *names)


def test_automatic_captions_end_with_their_words(signdet):
    write("talk.vtt", "WEBVTT\n\n00:01.000 --> 00:09.000\nso<00:00:02.000><c> yes</c>\n")

    signdet("score", "talk.vtt", *REST)

    assert scored() == (10, 0.9)  # each word lasts a second


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("talk.TextGrid", 'File type = "ooTextFile"\n', "TextGrid"),
        ("talk.rttm", "SPEAKER talk 1 1.000 1.000 <NA> <NA> p1 <NA> <NA>\n", "RTTM"),
    ],
)
def test_labels_in_another_format_are_refused_by_its_name(signdet, name, text, kind):
    write("p.csv", "recording,start,end\ntalk,1,3\n")

    said = signdet.fails("score", "p.csv", "--labels", write(name, text), *REST[2:])

    assert kind in said.partition(":")[2].partition(":")[2] and "tab-delimited" in said


def test_boundaries_are_those_of_a_chain_and_never_the_edges_of_the_scored_time(signdet):
    labels = "talk,0,1,signing\ntalk,3,4,signing\ntalk,4.5,6,signing\ntalk,8,10,signing\n"
    write("labels.csv", f"recording,start,end,label\n{labels}quiet,0,5,signing\n")
    write("p.csv", "recording,start,end\ntalk,0.9,1.1\ntalk,2.6,5\ntalk,5.5,6.3\ntalk,8.2,9\n")

    signdet("score", "p.csv", *REST)

    # The starts are off by 0.4 and 0.2, and the ends by 0.1 and 0.3. In quiet nothing was found.
    off = [(row["start_off"], row["end_off"]) for row in rows_of("run/mistakes.csv")]
    assert off == [("n/a", "n/a"), ("0.30", "0.20")]
