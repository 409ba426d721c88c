import shutil
from pathlib import Path

import numpy as np
import pytest

from signdet.evaluation.segments import Segmenter
from signdet.formats.elan import read_eaf
from signdet.formats.video import Video
from signdet.inference.findings import FoundSpan
from signdet.inference.outputs import Prediction
from signdet.inference.segmenting import Segmenting
from signdet.jobs.clips import Clips
from signdet.jobs.predict import Destination
from tests.support import files
from tests.support.running import json_of, needs_mediapipe, rows_of, start, wait_for

# At 10 fps: 1 s at 0.9, a pause of 0.5 s, 0.3 s at 0.7, a pause of 1.2 s, and 1 s at 0.55.
PROBABILITIES = np.repeat([0.9, 0.1, 0.7, 0.1, 0.55], [10, 5, 3, 12, 10])


@pytest.mark.parametrize(
    ("options", "spans"),
    [
        ({}, [(0, 1, 0.9), (1.5, 1.8, 0.7)]),
        ({"threshold": 0.5}, [(0, 1, 0.9), (1.5, 1.8, 0.7), (3, 4, 0.55)]),
        ({"min_signing": 0.4}, [(0, 1, 0.9)]),
        ({"min_pause": 0.6}, [(0, 1.8, 11.6 / 18)]),
        ({"threshold": 0.5, "padding": 0.3}, [(0, 2.1, 11.1 / 13), (2.7, 4, 0.55)]),
    ],
)
def test_the_options_shape_the_spans_and_padding_is_not_in_their_confidence(options, spans):
    found = Segmenting(**options)(Prediction(10, PROBABILITIES, []), Segmenter())

    np.testing.assert_allclose(np.c_[found.rounded_segments, found.confidences], spans, atol=1e-4)


def test_clips_hold_the_frames_of_their_spans_and_replace_only_our_own():
    pictures = [files.plain(4 * number) for number in range(60)]
    video, clips = Video(files.write_video("a.mp4", pictures, 20)), Clips(Path("clips"))
    mine = files.write("clips/a_00000001-00000002.mp4", "mine")
    clips.cut("a", video, [FoundSpan("", 0, 0.3, 1, None)])
    spans = [FoundSpan("person-1", a, b, 1, (10, 27, 33, 40)) for a, b in ((0.5, 1), (2, 3))]

    clips.cut("a", video, spans)

    paths = [clips.path_of("a", span) for span in spans]
    assert sorted(Path("clips").glob("*.mp4")) == [mine, *paths]
    for path, frames in zip(paths, (range(10, 20), range(40, 60)), strict=True):
        shown = np.array(files.pictures_of(path))
        assert shown.shape[1:3] == (20, 32)
        np.testing.assert_allclose(shown.mean(axis=(1, 2, 3)) / 4, frames, atol=0.9)


@needs_mediapipe
def test_a_damaged_video_an_empty_room_and_a_kill_leave_each_good_input_done_once(
    signdet, published, data
):
    files.write("in/a-damaged.mp4", (data / "sample/videos/02233.mp4").read_bytes()[:9000])
    files.write_video("in/b-room.mp4", [files.plain(90)] * 10)
    for name in ("01558", "08592"):
        shutil.copy(data / f"sample/videos/{name}.mp4", f"in/c-{name}.mp4")
    command = ("predict", published, "in", "--out", "out", "--clips", "in/clips", "--padding", 0.1)
    process = start(*command)
    wait_for(Path("out/c-01558.json").exists, process)
    process.kill()
    process.communicate()
    room = Path("out/b-room.json").stat().st_mtime_ns

    assert signdet.run(*command) == 1
    spans = rows_of("out/spans.csv")
    assert signdet.run(*command) == 1

    rows = rows_of("out/summary.csv")
    assert [row["status"] for row in rows] == ["failed", "skipped", "skipped", "skipped"]
    assert (rows[1]["signing_share"], rows[1]["nobody_share"]) == ("0.0", "1.0")
    assert Path("out/b-room.json").stat().st_mtime_ns == room and rows_of("out/spans.csv") == spans
    assert [row["recording"] for row in spans] == ["c-01558", "c-08592"]
    assert sorted(map(str, Path("in/clips").glob("*.mp4"))) == [row["clip"] for row in spans]
    for row in spans:
        (segment,) = json_of(f"out/{row['recording']}.json")["segments"]
        assert segment == {key: float(row[key]) for key in ("start", "end", "confidence")}
        seconds = Video(Path(row["clip"])).timing().duration
        assert seconds == pytest.approx(segment["end"] - segment["start"], abs=0.04)


@pytest.mark.parametrize("kind", ["json", "eaf"])
def test_a_stop_between_an_output_and_its_record_is_made_good(
    signdet, published, data, monkeypatch, kind
):
    files.write("in/a.pose", (data / "sample/poses/07815.pose").read_bytes())
    command, write = (
        ("predict", published, "in", "--out", "out", "--format", kind),
        Destination.write,
    )

    def write_and_stop(*arguments):
        write(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Destination, "write", write_and_stop)
        assert signdet.run(*command) == 130

    assert "1 done" in signdet(*command) and "1 skipped" in signdet(*command)
    assert kind == "json" or list(read_eaf(Path("out/a.eaf")).tiers) == ["signing"]
    assert signdet.run(*command, "--threshold", 0.9) == 1 and "--force" in signdet.err


@needs_mediapipe
def test_an_empty_room_has_no_people(signdet, published):
    room = files.write_video("room.mp4", [files.plain(90)] * 3)

    signdet("predict", published, room, "--people", "all", "--out", "a.json")

    assert json_of("a.json")["people"] == [] and json_of("a.json")["nobody_share"] == 1


def test_poses_have_nothing_to_cut(signdet, published):
    pose = files.write_pose("a.pose", files.skeleton())

    assert "--video" in signdet.fails("predict", published, pose, "--out", "a.json", "--clips", "c")
