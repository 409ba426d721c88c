import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pympi
import pytest
from PIL import Image, ImageFilter

import signdet as package
from signdet.core.errors import SigndetError
from signdet.poses.estimation import Detail, EstimatedPoses
from signdet.poses.holistic import BODY
from signdet.poses.people import people_in
from signdet.poses.pose_file import PoseFile
from signdet.poses.skeleton import ARMS
from signdet.poses.tracking import trajectories
from tests.support import files
from tests.support.running import finish, json_of, needs_mediapipe, rows_of, start
from tests.support.videos import FPS, clip, compose, composed, tile_of

FRAMES = 64


def layouts(signer, other_signer):
    """Each clip's x, y, width and height."""
    return {
        f"side by side, {signer}": {"bbaf2n": (0, 0, 360, 288), signer: (360, 48, 288, 192)},
        f"grid, {signer}": {
            other_signer: (0, 88, 360, 200),
            "bbaf2n": (360, 0, 360, 288),
            "lbax4n": (0, 288, 360, 288),
            signer: (396, 288, 288, 192),
        },
        f"inset, {signer}": {"lbax4n": (0, 0, 1152, 648), signer: (850, 440, 288, 192)},
    }


TILES = layouts("12328", "65204")
# On these two signs the detector hovers near 0.5, where a few pixels more or less around the signer
# can move the share of signing by 20 points. So their poses are tested, and benchmarks/people.py
# reports their shares.
UNSURE = layouts("02233", "07815")
INSET = TILES["inset, 12328"]


@pytest.fixture(scope="module")
def own_share(published, data, tmp_path_factory):
    """Of the frames that are signing, in each clip alone."""
    detector, folder, shares = package.load(published), tmp_path_factory.mktemp("own"), {}
    for name in {name for tiles in TILES.values() for name in tiles}:
        path = files.write_video(folder / f"{name}.mp4", clip(data, name, None, FRAMES), FPS)
        shares[name] = np.mean(detector(path).probabilities >= 0.5)
    assert max(shares.values()) > 0.3 and min(shares.values()) == 0
    return shares


@needs_mediapipe
@pytest.mark.parametrize("layout", TILES)
def test_each_person_is_found_once_and_judged_as_in_their_own_clip(
    signdet, published, data, own_share, layout
):
    call = compose("call.mp4", data, TILES[layout], FRAMES)

    signdet("predict", published, call, "--people", "all", "--out", "a.json")

    people = json_of("a.json")["people"]
    shares = {
        tile_of(one["box"], TILES[layout]): np.mean(np.array(one["probabilities"]) >= 0.5)
        for one in people
    }
    assert len(people) == len(TILES[layout]) and people == sorted(people, key=lambda p: p["box"])
    assert shares == pytest.approx({name: own_share[name] for name in TILES[layout]}, abs=0.05)


@needs_mediapipe
@pytest.mark.parametrize("layout", UNSURE)
def test_each_person_is_found_once_with_the_poses_of_their_own_clip(data, layout):
    tiles, detail, names = UNSURE[layout], Detail(BODY, 10), ["body/nose", *ARMS]

    people = people_in(EstimatedPoses(compose("call.mp4", data, tiles, FRAMES), None, detail))

    found = {tile_of((*one.box()[:2], *size_of(one.box())), tiles): one.open() for one in people}
    assert len(people) == len(tiles) and found.keys() == tiles.keys()
    for name in tiles.keys() & {"02233", "07815"}:
        pictures = clip(data, name, None, FRAMES)
        alone = EstimatedPoses(files.write_video("a.mp4", pictures, FPS), None, detail).open()
        expected = replace(alone, min_visibility=0.5).points(names)
        in_clip = in_pixels_of(pictures[0], found[name].points(names), tiles[name])
        visible, width = ~np.isnan(expected[..., 0]), np.median(alone.widths())
        errors, movement = (
            np.linalg.norm(points - expected, axis=-1)[visible] / width
            for points in (in_clip, np.nanmedian(expected, axis=0))
        )
        # A quarter of the shoulders is about a hand's width. Poses that stood still would miss it.
        assert np.percentile(errors, 99) < 0.25 < np.percentile(movement, 99)
        assert np.median(errors) < 0.05


def size_of(box):
    return box[2] - box[0], box[3] - box[1]


def in_pixels_of(picture, points, tile):
    """The picture was scaled to fit into the middle of its tile."""
    size, corner, room = np.array(picture.shape[1::-1]), np.array(tile[:2]), np.array(tile[2:])
    return (points - (corner + room / 2)) / min(room / size) + size / 2


def prepare_fails(signdet, column, path):
    files.write("recordings.csv", f"recording,signer,{column},fps\ncall,x,{path},{FPS}\n")
    files.write("labels.csv", "recording,start,end,label\ncall,0,2,signing\n")
    return signdet.fails("prepare", "dataset=custom", "dataset.root=.", "features.points=body")


@needs_mediapipe
def test_an_interpreter_in_a_corner_stops_predict_and_prepare_alike(signdet, published, data):
    call = compose("call.mp4", data, INSET, FRAMES)

    for message in (
        signdet.fails("predict", published, call, "--out", "a.json"),
        prepare_fails(signdet, "video", call),
    ):
        assert "a smaller one moves their hands" in message and "--people all" in message


@needs_mediapipe
def test_somebody_who_appears_between_two_searches_counts_from_then(data):
    # At 2 fps every frame is a sample, and with one person every fourth is searched.
    pictures = composed(data, {"69219": (0, 0, 640, 360)}, 24)
    pictures[9:15, :128, :192] = clip(data, "12328", (192, 128), 6)
    video = files.write_video("a.mp4", pictures, 2)

    _, visitor = people_in(EstimatedPoses(video, None, Detail(BODY)))

    assert np.all(visitor.widths[9:15] > 0) and np.isnan(visitor.widths[:9]).all()


@needs_mediapipe
def test_a_poster_of_a_signer_does_not_stop_the_answer(published, data, own_share):
    pictures = composed(data, {"65204": (0, 0, 640, 360)}, FRAMES)
    pictures[:, :120, :180] = clip(data, "12328", (180, 120), 31)[-1]  # with raised hands
    video, detector = files.write_video("a.mp4", pictures, FPS), package.load(published)

    share = np.mean(detector(video).probabilities >= 0.5)

    assert share == pytest.approx(own_share["65204"], abs=0.05)
    assert len(detector.predict_people(video).people) == 2


@needs_mediapipe
def test_a_signer_who_comes_in_beside_a_poster_is_the_one_who_is_followed(data):
    pictures = composed(data, {"65204": (320, 0, 640, 360)}, FRAMES)
    pictures[:10] = 0  # so that MediaPipe settles on the poster
    pictures[:, 80:272, :288] = clip(data, "12328", None, 1)[0]
    video = files.write_video("a.mp4", pictures, FPS)

    noses = EstimatedPoses(video, None, Detail(BODY, 10)).open().points(["body/nose"])

    assert np.isnan(noses[:10]).all() and (noses[12:, 0, 0] > 320).all()


@needs_mediapipe
@pytest.mark.parametrize("size", [(160, 90), (192, 108)], ids=["never", "now and then"])
def test_a_small_person_is_found_although_mediapipe_loses_them_in_the_whole_picture(data, size):
    pictures = np.full((25, 540, 960, 3), 255, np.uint8)
    pictures[:, -size[1] :, -size[0] :] = clip(data, "65204", size, 25)
    video = files.write_video("a.mp4", pictures, FPS)

    assert np.all(EstimatedPoses(video, None, Detail(BODY, 10)).open().widths() > 0)


@needs_mediapipe
def test_a_signer_with_a_blurred_face_is_found_beside_somebody_else(published, data):
    pictures = composed(data, {"69219": (0, 0, 480, 270), "65204": (480, 0, 480, 270)}, FRAMES)
    pictures[:, :, :480] = pictures[0, :, :480]  # who stands still
    for face in pictures[:, 10:115, 675:770]:
        face[:] = Image.fromarray(face).filter(ImageFilter.BoxBlur(14))
    video, detector = files.write_video("a.mp4", pictures, FPS), package.load(published)

    with pytest.raises(SigndetError, match="several people"):
        detector(video)
    still, signer = detector.predict_people(video).people

    assert signer.box[0] > 480 and signer.segments and not still.segments


@needs_mediapipe
def test_a_hand_that_passes_for_a_face_is_no_second_person(data):
    video = Path(shutil.copy(data / "sample/videos/54381.mp4", "a.mp4"))

    assert len(people_in(EstimatedPoses(video, None, Detail(BODY, 5)))) == 1


def waving(signing, x, size=100.0, seconds=8):
    """A person who moves elbows and wrists while signing."""
    points = files.skeleton(seconds, FPS, signing, x, size)
    points[:, [3, 4, 6, 7], :2] += (points[:, 95, :2] - points[0, 95, :2])[:, None]
    return points


def openpose(*people):
    """In another order in each frame. A person without confidence is not listed."""
    random = np.random.default_rng(0)
    frames = (random.permutation(frame) for frame in zip(*people, strict=True))
    return files.write_openpose(
        "call", [files.openpose_frame(*(p for p in frame if p[:, 2].any())) for frame in frames]
    )


def test_people_in_openpose_output_keep_their_own_results_as_they_walk_and_leave(published):
    walker, leaver, passer = waving([(1, 3)], 200), waving([(5, 7)], 900, 40), waving([], 1200)
    walker[..., 0] += np.arange(200)[:, None]
    leaver[25:100, :, 2] = passer[20:, :, 2] = 0
    detector = package.load(published)
    alone = [detector(files.write_pose("a.pose", one)).probabilities for one in (walker, leaver)]
    together = files.write_pose("b.pose", np.stack([leaver, passer, walker], axis=1))

    for source in (openpose(leaver, passer, walker), together):
        people = detector.predict_people(source, fps=FPS).people

        np.testing.assert_allclose([one.probabilities for one in people], alone, atol=1e-3)
        (x, _, width, _), second = people[0].box, people[1]
        assert x < 150 and 449 < x + width < 500 and second.nobody_seconds == 3


def test_a_smaller_person_stops_a_single_answer_only_if_their_hands_move(signdet, published):
    options = ("--fps", FPS, "--out", "a.json")
    signing = openpose(waving([], 200), waving([(1, 7)], 900, 40))
    assert "--people all" in signdet.fails("predict", published, signing, *options)
    assert "--people all" in prepare_fails(signdet, "pose", signing)

    signdet("predict", published, openpose(waving([(1, 7)], 200), waving([], 900, 40)), *options)

    assert "the largest of 2 people" in signdet.err and json_of("a.json")["segments"]


def test_each_person_gets_a_tier_a_plot_and_rows_and_corrections_stay(signdet, published):
    call = openpose(waving([(1, 3)], 200), waving([(5, 7)], 600), waving([], 1000))
    command = ("predict", published, call, "--fps", FPS, "--people", "all")
    signdet(*command, "--out", "a.csv", "--plot")
    signdet(*command, "--out", "a.eaf")

    rows, document = rows_of("a.csv"), pympi.Eaf("a.eaf")
    assert [row["recording"] for row in rows] == [f"call_person-{n}" for n in (1, 2, 3)]
    for number, begin in ((1, 1000), (2, 5000)):
        (note,) = document.get_annotation_data_for_tier(f"signing-person-{number}")
        assert note[0] == pytest.approx(begin, abs=300) == 1000 * float(rows[number - 1]["start"])
    assert len(list(Path().glob("a*.png"))) == 4 and rows[2]["start"] == ""

    document.add_annotation("signing-person-2", 0, 500, "mine")
    document.to_file("a.eaf")
    signdet(
        "predict",
        published,
        call,
        "--fps",
        FPS,
        "--crop",
        "0 0 400 999",
        *("--out", "a.eaf", "--force"),
    )
    tiers = ["confidence-signing", "confidence-signing-person-2", "signing", "signing-person-2"]
    assert sorted(pympi.Eaf("a.eaf").get_tier_names()) == tiers


@pytest.mark.parametrize(
    ("signing", "is_refused"),
    [([(10, 11)], False), ([(n, n + 1) for n in range(0, 60, 10)], False), ([(10, 13)], True)],
    ids=["one scratch", "six scratches", "three seconds"],
)
def test_an_onlooker_may_scratch_their_nose_but_not_sign(signing, is_refused):
    people = waving([], 200, seconds=60), waving(signing, 900, 40, seconds=60)
    source = PoseFile(files.write_pose("a.pose", np.stack(people, axis=1)))

    if is_refused:
        with pytest.raises(SigndetError, match="moves their hands"):
            source.open()
    else:
        np.testing.assert_array_equal(source.open().points(["body/left_shoulder"])[:, 0, 0], 250)


def test_one_person_stays_one_across_a_cut_and_an_onlooker_stays_another():
    signer = np.concatenate([waving([], 200, seconds=4), waving([], 600, 150, seconds=4)])
    source = PoseFile(files.write_pose("a.pose", np.stack([waving([], 1100, 40), signer], axis=1)))

    first, second = people_in(source)

    # The frame after the cut is left empty, so that the jump is no movement.
    expected = np.r_[[100] * 100, np.nan, [150] * 99]
    np.testing.assert_array_equal(first.widths, expected)
    np.testing.assert_array_equal(second.widths, 40)
    np.testing.assert_array_equal(*(one.open().points(["body/nose"]) for one in (source, first)))


def test_somebody_who_cannot_be_followed_is_not_left_out_in_silence():
    flickering = waving([], 900)
    flickering[np.arange(200) % 3 > 0] = 0
    source = PoseFile(files.write_pose("a.pose", np.stack([waving([], 200), flickering], axis=1)))

    with pytest.raises(SigndetError, match=r"several people.* recordings\.csv\.$"):
        people_in(source)


def test_a_hidden_face_keeps_its_place_until_somebody_else_takes_it():
    def track(x, samples):
        return np.array([(sample, x, 100, 40, 300) for sample in samples])

    hides = track(100, [*range(10), *range(16, 40)])

    first, leaves, comes = trajectories(
        [hides, track(500, range(20)), track(590, range(20, 40))], 40
    )

    assert [list(one) for one in (first, leaves, comes)] == [
        list(range(*ends)) for ends in ((0, 40), (0, 20), (20, 40))
    ]


@needs_mediapipe
def test_a_server_without_libgl_is_told_what_to_install(published, tmp_path, monkeypatch):
    cause = "libGL.so.1: cannot open shared object file: No such file or directory"
    files.write("server/cv2.py", f"raise ImportError({cause!r})")  # as OpenCV does there
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "server"))
    video = files.write_video("a.mp4", [files.plain(99)] * 25)

    output = finish(start("predict", published, video, "--out", "a.json"), code=1)

    assert "apt-get install libgl1" in output and "Traceback" not in output
