import os
import re
import shutil
from pathlib import Path

import pytest

from signdet import import_subtitles
from signdet.core.errors import SigndetError
from signdet.core.recordings import stretches_of
from signdet.formats.subtitles import read_cues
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
        ("talk.v2.srt", SRT.replace("zwei", "10:30 --> 11:00")),
        ("talk.v2.srt", SRT.replace("zwei", "\nzwei\n\ndrei")),
        ("talk.v2.srt", SRT.replace(",000", "")),
        ("talk.v2.srt", SRT.replace("00:00:01,200", "0:01.2").replace(" --> ", "->")),
        ("talk.v2.srt", SRT.replace("\n\n", "\n")),
        ("talk.v2.srt", SRT.replace("\n\n", "\n \n")),
        ("talk.v2.srt", SRT.replace("\n", "\r\r\n")),
        ("talk.v2.srt", re.sub(r"(?m)^\d\n", "", SRT)),
        ("talk.v2.srt", VTT),
        ("talk.v2.vtt", SRT),
        ("talk.v2.en.sdh.srt", SRT),
        ("talk.v2.mp4.en.srt", SRT),
        ("talk.v2.vtt", VTT.encode("utf-16")),
        ("talk.v2.vtt", VTT.replace("<v Anna>", "\n<v Anna>")),
        ("talk.v2.vtt", VTT.replace("\n\n00:", "\n00:")),
        ("talk.v2.vtt", VTT.replace("three</c>\n", "three</c>\n\nstray\n")),
        ("talk.v2.vtt", VTT.replace("NOTE by hand", "STYLE\n::cue { color: red }")),
        ("talk.v2.vtt", VTT.replace("by hand", "\ncut at\n00:00:20.000 and later")),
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
        ("WEBVTT\n", "has no cue"),
        ("no subtitles", "seems to be text without a cue"),
        ("version https://git-lfs.github.com/spec/v1\n", "seems to be a Git LFS pointer"),
        (SRT.replace("00:00:0", "00:00:00:0"), "line 2: the cue '00:00:00:00,500 --> "),
        (SRT.replace("00:00:0", "10:00:0"), "--offset"),
    ],
)
def test_subtitles_that_cannot_be_trusted_are_refused(signdet, content, message):
    files.write("in/talk.v2.srt", content)

    assert message in signdet.fails(*IMPORT) and not Path("corpus").exists()


@pytest.mark.parametrize(
    "times",
    [
        "00:00:02,000 --> 00:00:01,200",
        "00::00:01,200 --> 00:00:02,000",
        "00:00:01,200 --> 00:00:02,0O0",
        "00:00:01,200 00:00:02,000",
        "00:00:01,200 --> 00:00:75,000",
        "00:00:01:05 --> 00:00:02:00",
        "00:00:01,200 -->",
    ],
)
@pytest.mark.parametrize("start", ["", "WEBVTT\n\n"])
def test_a_bad_cue_is_named_by_its_line_and_its_time_is_unlabelled(signdet, times, start):
    path = files.write(
        "in/talk.v2.srt", start + SRT.replace("00:00:01,200 --> 00:00:02,000", times)
    )
    where = f"talk.v2.srt, line {8 if start else 6}: the cue '{times}'"

    signdet(*IMPORT)

    assert where in signdet.err and spans() == [(0.5, 1), (1, 2.5), (3.5, 4)]
    assert rows_of("corpus/labels.csv")[1]["label"] == "unlabelled"
    with pytest.raises(SigndetError, match=re.escape(where)):  # as predictions
        read_cues(path)


def test_a_cue_that_starts_before_0_is_clipped(signdet):
    files.write("in/talk.v2.srt", SRT.replace("00:00:00,500", "-00:00:00,500"))

    signdet(*IMPORT)

    assert "line 2: " in signdet.err and spans() == [(0, 1), (1.2, 2), (3.5, 4)]


def test_a_bad_file_is_named_and_the_others_are_imported(signdet, video):
    shutil.copy(video, "in/bad.mp4")
    files.write("in/bad.srt", "<!DOCTYPE html>")
    files.write("in/talk.v2.srt", SRT)

    signdet(*IMPORT)

    assert "bad.srt: seems to be a web page" in signdet.err
    assert [row["recording"] for row in rows_of("corpus/recordings.csv")] == ["talk.v2"]


def test_a_folder_with_subtitles_of_another_format_says_so(signdet):
    files.write("in/talk.v2.ass", "[Script Info]\n")

    assert "talk.v2.ass: seems to be subtitles in another format" in signdet.fails(*IMPORT)


def test_an_oversize_file_is_refused_by_its_size(signdet):
    os.truncate(files.write("in/talk.v2.srt", SRT * 200), 2**30)

    assert "past the limit of 32 MiB" in signdet.fails(*IMPORT)


def test_a_language_takes_its_variants_where_it_is_not_there_itself(video):
    for name in ("a.en", "a.en-US", "a.de", "b.en-GB", "c.EN_us", "d.enm"):
        shutil.copy(video, f"in/{name[0]}.mp4")
        files.write(f"in/{name}.srt", SRT)

    corpus = import_subtitles("in", out="corpus", language="en")

    taken = [Path(one.labels.origin).name for one in corpus.recordings]
    assert taken == ["a.en.srt", "b.en-GB.srt", "c.EN_us.srt"]


def test_automatic_captions_that_were_converted_to_srt_end_with_their_words_too():
    files.write_video("in/talk.v2.mp4", [files.plain(9)] * 30, 1)
    cues = [
        "1\n00:00:01,000 --> 00:00:02,000\n\nwell",
        "2\n00:00:02,000 --> 00:00:02,010\nwell",
        "3\n00:00:02,010 --> 00:00:19,990\nwell\nsit down",
        "4\n00:00:19,990 --> 00:00:20,000\nsit down",
        "5\n00:00:20,000 --> 00:00:29,000\nsit down\n[Music]",
    ]
    files.write("in/talk.v2.srt", "\n\n".join(cues))

    (recording,) = import_subtitles("in", out="corpus").recordings

    # Eight characters get a quarter of a second each.
    assert stretches_of(recording.spans, "signing") == [(1, 4.01)]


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
        "00:03.000 --> 00:03.010\ngood\xa0day all\n ",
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


@pytest.mark.parametrize(
    "cues",
    [
        [  # each line stays until the next but one
            "00:01.000 --> 00:20.000\nwell",
            "00:02.000 --> 00:21.000\nyes",
            "00:20.000 --> 00:29.000\nsit",
            "00:21.000 --> 00:29.000\ndown",
        ],
        [  # the lines are shown again while nobody speaks
            "00:01.000 --> 00:02.000\n \n<c.colorE5E5E5>we</c><00:00:01.500><c> go</c>",
            "00:02.000 --> 00:03.000\nwe go\nyes",
            "00:03.000 --> 00:20.000\n<c.colorE5E5E5>we go</c>\nyes\n ",
            "00:20.000 --> 00:29.000\nyes\nsit<00:00:21.000><c> up</c>",
        ],
    ],
)
def test_other_forms_of_automatic_captions_end_with_their_words(cues):
    files.write_video("in/talk.v2.mp4", [files.plain(9)] * 30, 1)
    files.write("in/talk.v2.vtt", "\n\n".join(["WEBVTT", *cues]))

    (recording,) = import_subtitles("in", out="corpus").recordings

    assert stretches_of(recording.spans, "signing") == [(1, 3), (20, 22)]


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
