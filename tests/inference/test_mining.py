import shutil
from pathlib import Path

import numpy as np
import pytest

import signdet as package
from signdet.formats.video import Video
from signdet.inference.job import VideoFiles
from signdet.inference.prediction import Prediction, Span
from signdet.system.outputs import Origin
from tests.support import files
from tests.support.outputs import contents, full_disk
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
def test_the_options_shape_the_spans_and_padding_is_not_in_their_confidence(
    published, options, spans
):
    detector = package.load(published).with_segments(**options)
    segments = detector.spec.segmenter(PROBABILITIES, 10)

    found = Prediction(10, PROBABILITIES, segments, padding=detector.padding)

    np.testing.assert_allclose([span[1:4] for span in found.spans], spans, atol=1e-4)


def test_padding_ends_where_the_person_leaves_but_passes_a_lost_frame():
    nobody = [(0, 0.5), (1.6, 1.7), (2.4, 3)]

    found = Prediction(10, np.ones(40), [(1, 1.5), (3.2, 3.4)], nobody, padding=1)

    assert [span[1:3] for span in found.spans] == [(0.5, 2.4), (3, 4)]


def test_clips_hold_the_frames_of_their_spans():
    pictures = [files.plain(4 * number) for number in range(60)]
    video = Video(files.write_video("a.mp4", pictures, 20))
    clips = VideoFiles(Path("clips/a"), video, Origin(video.path.resolve(), "a"), False)

    spans = [Span("person-1", *times, 1, (10, 27, 33, 40), times) for times in ((0.5, 1), (2, 3))]
    paths = list(clips.cut(spans).values())

    assert paths[0] == "clips/a_person-1_00000500-00001000.mp4"
    for path, frames in zip(paths, (range(10, 20), range(40, 60)), strict=True):
        shown = np.array(files.pictures_of(Path(path)))
        assert shown.shape[1:3] == (20, 32)
        np.testing.assert_allclose(shown.mean(axis=(1, 2, 3)) / 4, frames, atol=0.9)


@pytest.fixture
def cut(signdet, published):
    """Predicts for one second of poses and its video, and cuts all of it unless told otherwise."""
    files.write_pose("cam.pose", files.skeleton(1))
    noise = np.random.default_rng(0).integers(0, 255, (25, 48, 64, 3), np.uint8)
    files.write_video("cam.mp4", list(noise))

    def run(out, *options, threshold=0):
        inputs = published, "cam.pose", "--video", "cam.mp4", "--threshold", threshold
        return signdet.run("predict", *inputs, "--clips", "clips", "--out", out, *options)

    return run


def clips_in(folder):
    return {name: data for name, data in contents(folder).items() if name.endswith(".mp4")}


def test_only_force_removes_earlier_clips_and_only_unedited_ones_of_ours(cut):
    mine = files.write("clips/cam_00000001-00000002.mp4", "mine").name
    whole = "cam_00000000-00001000.mp4"

    assert cut("a.json") == cut("b.json", threshold=1) == 0
    assert set(clips_in("clips")) == {mine, whole}
    assert cut("b.json", "--force", threshold=1) == 0
    assert set(clips_in("clips")) == {mine}

    assert cut("c.json") == 0
    files.write(f"clips/{whole}", "trimmed")
    assert cut("c.json", "--force", threshold=1) == 0
    assert clips_in("clips") == {mine: b"mine", whole: b"trimmed"}


def test_a_full_disk_leaves_the_old_clips(cut):
    assert cut("a.json") == 0
    before = contents(".")

    with full_disk(room=8000):  # enough for the JSON, but not for a clip
        assert cut("a.json", "--force") == 1

    assert contents(".") == before


def test_each_crop_of_a_video_keeps_its_own_clips(cut):
    assert cut("left.json", "--crop", "0 0 0.9 1") == 0
    before = clips_in("clips")

    assert cut("whole.json", "--force") == 0

    assert before.items() < clips_in("clips").items()


@needs_mediapipe
def test_two_videos_of_one_name_keep_their_own_clips_and_poses(signdet, published, data):
    def predict(day, *options):
        folders = "--out", f"found{day}", "--clips", "made", "--save-poses", "made"
        signdet("predict", published, f"day{day}", *folders, *options)
        return {name: data for name, data in contents("made").items() if name[0] != "."}

    for day, name in ((1, "01558"), (2, "08592")):
        files.write(f"day{day}/cam.mp4", (data / f"sample/videos/{name}.mp4").read_bytes())

    first, both = predict(1), predict(2)

    assert len(first) == 2 and len(both) == 4 and first.items() < both.items()
    again = predict(2, "--force")
    assert again.keys() == both.keys() and first.items() < again.items()
    (one,), (other,) = (rows_of(f"found{day}/spans.csv") for day in (1, 2))
    assert Path(one["clip"]).name in first and Path(other["clip"]).name in both.keys() - first


@needs_mediapipe
def test_our_clips_and_poses_among_the_inputs_are_passed_over_unless_they_are_asked_for(
    signdet, published, data
):
    files.write("in/talk.mp4", (data / "sample/videos/01558.mp4").read_bytes())
    command = "predict", published, "in", "--out", "out"
    signdet(*command)

    assert "1 skipped" in signdet(*command, "--clips", "in/clips", "--save-poses", "in")
    spans = rows_of("out/spans.csv")
    assert "0 done, 1 skipped, 0 failed" in signdet(*command)

    assert Path(spans[0]["clip"]).is_file() and rows_of("out/spans.csv") == spans
    signdet("predict", published, "in/talk.pose", "--out", "saved.json")
    assert json_of("saved.json")["segments"] == json_of("out/talk.json")["segments"]
    assert "1 done" in signdet("predict", published, "in/clips", "--out", "of-clips")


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
    assert not list(Path().rglob("*.partial"))
    assert [row["recording"] for row in spans] == ["c-01558", "c-08592"]
    assert sorted(map(str, Path("in/clips").glob("*.mp4"))) == [row["clip"] for row in spans]
    for row in spans:
        (segment,) = json_of(f"out/{row['recording']}.json")["segments"]
        assert segment == {key: float(row[key]) for key in ("start", "end", "confidence")}
        seconds = Video(Path(row["clip"])).timing().duration
        assert seconds == pytest.approx(segment["end"] - segment["start"], abs=0.04)


@needs_mediapipe
def test_an_empty_room_has_no_people(signdet, published):
    room = files.write_video("room.mp4", [files.plain(90)] * 3)

    signdet("predict", published, room, "--people", "all", "--out", "a.json")

    assert json_of("a.json")["people"] == [] and json_of("a.json")["nobody_share"] == 1
