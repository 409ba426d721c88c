from pathlib import Path

import pytest

from signdet import import_subtitles
from signdet.core.recordings import stretches_of
from tests.support import files
from tests.support.corpora import custom_corpus
from tests.support.running import BRIEF, needs_mediapipe, rows_of

SRT = (
    "1\n00:00:00,500 --> 00:00:01,000\nGrüß dich\n\n2\n00:00:01,200 --> 00:00:02,000\nzwei\n\n"
    "3\n00:00:02,500 --> 00:00:03,000\n\n\n4\n00:00:03,500 --> 00:00:09,000\nvier\n"
)
VTT = (
    "WEBVTT\n\nNOTE by hand\n\nfirst\n00:00.500 --> 00:01.000 align:start\n"
    "one<00:00:00.600><c> two</c><00:00:00.800><c> three</c>\n\n"
    "00:00:01.200 --> 00:00:02.000\n<v Anna>two\n\n00:03.500 --> 00:09.000\nfour\n"
)
IMPORT = ("import-subtitles", "in", "--out", "corpus")


@pytest.fixture(autouse=True)
def video(in_a_folder_of_its_own):
    return files.write_video("in/talk.v2.mp4", [files.plain(9)] * 40, 10)


def spans():
    return [(float(row["start"]), float(row["end"])) for row in rows_of("corpus/labels.csv")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("talk.v2.srt", SRT),
        ("talk.v2.SRT", SRT.replace("\n", "\r\n").encode("utf-8-sig")),
        ("talk.v2.de.srt", SRT.encode("cp1252")),
        ("talk.v2.ru.srt", SRT.replace("Grüß dich", "привет").encode("cp1251")),
        ("talk.v2.srt", SRT.encode("utf-16")),
        ("talk.v2.srt", SRT.replace("zwei", "from 0:00:12.50 to 0:00:11.90")),
        ("talk.v2.srt", SRT.replace("zwei", "42")),
        ("talk.v2.mp4.vtt", VTT),
        ("talk.v2.vtt", VTT.replace("by hand", "cut from 00:00:20.000 to 00:00:25.000")),
        ("talk.v2.vtt", VTT.replace("\n", "\r\n").encode("utf-8-sig")),
    ],
)
def test_cues_with_text_are_signing_and_end_with_the_video(signdet, name, content):
    files.write(f"in/{name}", content)

    said = signdet(*IMPORT)

    assert spans() == [(0.5, 1), (1.2, 2), (3.5, 4)] and "weak" in said
    assert "1 cue(s) reach outside" in signdet.err
    (row,) = rows_of("corpus/recordings.csv")
    assert (row["recording"], row["video"]) == ("talk.v2", "../in/talk.v2.mp4")
    assert "--force" in signdet.fails(*IMPORT)


def test_an_offset_a_language_and_closed_gaps(signdet):
    files.write("in/talk.v2.de.srt", SRT)
    files.write("in/talk.v2.en.vtt", "WEBVTT\n\n00:00.000 --> 00:01.000\nx\n")
    assert "--language" in signdet.fails(*IMPORT)

    signdet(*IMPORT, "--language", "de", "--offset", -0.7, "--close-gaps", 0.2)

    assert spans() == [(0, 1.3), (2.8, 4)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no cue"),
        ("no subtitles", "has no cue"),
        (SRT.replace("00:00:01,200", "00:01,200"), "line 6: the cue '00:01,200 --> "),
        (SRT.replace("00:00:01,200", "00:00:01,2"), "line 6: "),  # FFmpeg would read 1.002 s
        (SRT.replace("00:00:00,500", "-00:00:00,500"), "line 2: "),
        (SRT.replace("00:00:02,000", "00:00:00,100"), "ends before it starts"),
        (SRT.replace("00:00:0", "10:00:0"), "--offset"),
    ],
)
def test_subtitles_that_cannot_be_trusted_are_refused(signdet, content, message):
    files.write("in/talk.v2.srt", content)

    assert message in signdet.fails(*IMPORT) and not Path("corpus").exists()


@pytest.mark.parametrize(
    ("old", "new"), [("00:00:01.200", "00::00:01.200"), ("three</c>\n", "three</c>\n\nstray\n")]
)
def test_a_webvtt_file_is_never_read_in_part(signdet, old, new):
    files.write("in/talk.v2.vtt", VTT.replace(old, new))

    assert "01.200 --> 00:00:02.000' cannot be read" in signdet.fails(*IMPORT)


@pytest.mark.parametrize(
    "middle",
    [
        "",
        "\n\nNOTE a remark",
        "[Music]",
        "♪ ♪",
        "<i>(applause)</i>",
        "- [door]\n- *sighs*",
        "&nbsp;",
    ],
)
def test_a_cue_without_words_is_not_signing(signdet, middle):
    cues = ["00:00.000 --> 00:01.000\n[Ann] Hi", f"00:01.000 --> 00:03.000\n{middle}".strip()]
    cues.append("last\n00:03.000 --> 00:04.000\n♪ la la ♪")
    files.write("in/talk.v2.vtt", "\n\n".join(["WEBVTT", *cues]) + "\n")

    signdet(*IMPORT)

    assert spans() == [(0, 1), (3, 4)]
    assert "1 cue(s) hold no words" in signdet.err


def test_an_automatic_caption_ends_with_its_words_and_an_ordinary_cue_keeps_its_times(signdet):
    files.write_video("in/talk.v2.mp4", [files.plain(9)] * 50, 1)
    cues = [
        "00:01.000 --> 00:03.000\n \ngood<00:00:01.500><c> day</c><00:00:02.000><c> all</c>",
        "00:03.000 --> 00:03.010\ngood day all\n ",
        "00:03.010 --> 00:19.990\ngood day all\nsit<00:00:03.400><c> down</c>",
        "00:19.990 --> 00:20.000\nsit down\n ",
        "00:20.000 --> 00:29.990\nsit down\nyes",
        "00:29.990 --> 00:30.000\nyes\n ",
        "00:30.000 --> 00:35.000\nyes\n[Music]",
        "00:35.000 --> 00:42.000\nNo.",
        "00:42.000 --> 00:50.000\nNo.",
    ]
    files.write("in/talk.v2.vtt", "\n\n".join(["WEBVTT", *cues]) + "\n")

    corpus = import_subtitles("in", out="corpus")

    # A short word before a silence gets one second.
    (recording,) = corpus.recordings
    assert stretches_of(recording.spans, "signing") == [(1, 4.4), (20, 21), (35, 50)]
    assert stretches_of(recording.spans, "other") == [(4.4, 20), (21, 35)]


def test_a_short_rest_after_a_captions_last_word_is_no_silence():
    files.write(
        "in/talk.v2.vtt", "WEBVTT\n\n00:01.000 --> 00:03.000\nthank<00:01.500><c> you</c>\n"
    )

    (recording,) = import_subtitles("in", out="corpus").recordings

    assert stretches_of(recording.spans, "signing") == [(1, 3)]


def test_every_output_calls_the_labels_weak(signdet):
    labels = custom_corpus() / "labels.csv"
    files.edit(labels, "label\n", "label,source\n")
    files.edit(labels, "signing\n", "signing,subtitles\n")
    files.write("table.csv", "recording,signer,seconds,split\na,x,2,test\n")
    files.write("found.csv", "recording,start,end\na,0,1\n")

    trained = signdet("train", "dataset=custom", "dataset.root=corpus", *BRIEF)
    scored = signdet("score", "found.csv", "--labels", labels, "--table", "table.csv", "--out", "s")
    signdet("report", "runs")

    pages = (Path(f"runs/report.{kind}").read_text() for kind in ("html", "json"))
    assert all("labels are weak" in text for text in (trained, scored, *pages))


@needs_mediapipe
def test_labels_past_a_videos_end_are_refused_before_its_poses_are_estimated(signdet, monkeypatch):
    files.write("in/recordings.csv", "recording,video\na,talk.v2.mp4\n")
    files.write("in/labels.csv", "recording,start,end,label\na,0,400,signing\n")
    monkeypatch.setattr("signdet.poses.estimation.estimate", lambda *_: pytest.fail("estimated"))

    message = signdet.fails("prepare", "dataset=custom", "dataset.root=in", "workers=1")

    assert "ends at 400 s, but the recording lasts 4.000 s" in message
