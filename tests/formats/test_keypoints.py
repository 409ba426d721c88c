"""Keypoints in arrays and tables, as people save them."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from signdet.core.errors import SigndetError
from signdet.formats.crop import Crop
from signdet.poses import keypoint_table
from signdet.poses.keypoints import KeypointFile
from signdet.poses.pose_file import PoseFile
from signdet.poses.skeleton import ARMS, COMMON, SHOULDERS
from tests.support.files import edit, write
from tests.support.keypoints import (
    BODY,
    FACE,
    LEFT,
    RIGHT,
    SIZE,
    in_shares,
    long_table,
    person,
    wide_table,
    write_holistic,
)

POINTS = person(frames=20, signing=(5, 15))
SHARES, XYC = in_shares(POINTS), POINTS[..., [0, 1, 3]]
EXPECTED = SHARES[:, np.r_[11:17, LEFT, RIGHT], :2] * SIZE  # the arms and the hands
NO_FACE = np.r_[BODY, LEFT, RIGHT]
# For each point of these skeletons, the point of MediaPipe's that stands in for it.
BODY_25 = [0, 0, 12, 14, 16, 11, 13, 15, 24, 24, 26, 28, 23, 25, 27, 5, 2, 8, 7, 31, 31, 29, 32]
BODY_25 += [32, 30]
BODY_18 = BODY_25[:8] + BODY_25[9:19]
COCO = [0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]
WHOLE_BODY = np.r_[COCO, BODY_25[19:], FACE[:68], LEFT, RIGHT]


def source(path, key=None, fps=25, **options):
    return KeypointFile(Path(path), key, fps, **{"picture_size": SIZE} | options)


def saved(values, **options):
    np.save("a.npy", values)
    return source("a.npy", **options)


def table(frame, name="a.csv", fps=25, **how):
    if name.endswith("parquet"):
        frame.to_parquet(name)
    else:
        frame.to_csv(name, **{"index": False} | how)
    return source(name, fps=fps)


def assert_read(file, expected=EXPECTED, names=COMMON, tolerance=0.01):
    np.testing.assert_allclose(file.open().points(names), expected, atol=tolerance)


def flat(*parts):
    return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)


ARRAYS = {
    "543": lambda: XYC,
    "543 in Kaggle's order": lambda: SHARES[:, np.r_[FACE, LEFT, BODY, RIGHT], :3],
    "543 with the face last": lambda: SHARES[:, np.r_[NO_FACE, FACE], :2],
    "553": lambda: SHARES[:, np.r_[BODY, FACE, FACE[:10], LEFT, RIGHT]],
    "576": lambda: POINTS[:, None, np.r_[:543, BODY], :3],
    "75 with the right hand first": lambda: SHARES[:, np.r_[BODY, RIGHT, LEFT], :3],
    "75 with the body last": lambda: XYC[:, np.r_[LEFT, RIGHT, BODY]],
    "75 with -1 as missing": lambda: np.nan_to_num(SHARES[:, NO_FACE, :2], nan=-1),
    "75 whose hands have no visibility": lambda: np.concatenate(
        [SHARES[:, BODY], SHARES[:, 501:] * (1, 1, 1, 0)], axis=1
    ),
    "75 whose hands have a depth": lambda: np.hstack([XYC[:, BODY], POINTS[:, 501:, :3]]),
    "67 of MediaPipe": lambda: SHARES[:, np.r_[:25, LEFT, RIGHT], :3],
    "59 of MediaPipe": lambda: flat(SHARES[:, 501:, :3], SHARES[:, :17]),
    "59 of COCO": lambda: XYC[:, np.r_[COCO, LEFT, RIGHT]],
    "67 of OpenPose": lambda: XYC[:, np.r_[BODY_25, LEFT, RIGHT]],
    "60": lambda: XYC[:, np.r_[BODY_18, LEFT, RIGHT]],
    "137": lambda: XYC[:, np.r_[BODY_25, FACE[:70], LEFT, RIGHT]],
    "137 with the face last": lambda: XYC[:, np.r_[BODY_25, LEFT, RIGHT, FACE[:70]]],
    "133": lambda: XYC[:, WHOLE_BODY] * (1, 1, 4),  # RTMW's scores may exceed 1
    "1662 flat": lambda: np.nan_to_num(flat(SHARES[:, BODY], SHARES[:, 33:, :3])),
    "258 flat": lambda: np.nan_to_num(flat(SHARES[:, BODY], SHARES[:, 501:, :3])),
    "225 flat": lambda: flat(SHARES[:, NO_FACE, :3]),
    "150 flat": lambda: flat(SHARES[:, NO_FACE, :2])[None],
    "x and y first": lambda: XYC[:, NO_FACE].transpose(2, 0, 1)[..., None],
    "x and y before the points": lambda: XYC[:, NO_FACE].swapaxes(1, 2),
    "an empty second person": lambda: np.stack([XYC, 0 * XYC], axis=1),
    "people first": lambda: np.stack([0 * XYC, XYC]),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_the_layout_of_an_array_follows_from_its_shape_and_its_points(name):
    assert_read(saved(ARRAYS[name]()))


@pytest.mark.parametrize("rows", [BODY, BODY[:25], BODY_25, BODY_18, COCO])
def test_a_body_alone(rows):
    assert_read(saved(XYC[:, rows]), EXPECTED[:, :6], ARMS)


def test_of_two_skeletons_that_both_fit_the_better_one_is_taken():
    values = XYC[:, BODY_25]
    values[:, 11:13, :2] = (400, 900), (900, 900)  # MediaPipe has its shoulders there

    assert_read(saved(values), EXPECTED[:, :6], ARMS)


def test_points_that_count_from_the_nose():
    moved = POINTS[..., :2] - POINTS[:, :1, :2]

    assert_read(
        saved(moved[:, np.r_[LEFT, RIGHT, BODY]], picture_size=(1, 1)), moved[:, 11:17], ARMS
    )


@pytest.mark.parametrize("suffix", ["npy", "parquet"])
def test_without_a_visibility_what_lies_outside_the_picture_is_a_guess(suffix):
    points = POINTS.copy()
    points[7, 15, 1], points[8, 14, 0] = 721, -5
    everything = points[:, 11:17, :2]
    seen = everything.copy()
    seen[7, 4] = seen[8, 3] = np.nan
    file = saved(points[..., :2]) if suffix == "npy" else table(long_table(points), "a.parquet")

    poses = file.open()

    np.testing.assert_allclose(replace(poses, min_visibility=0.5).points(ARMS), seen, atol=0.01)
    np.testing.assert_allclose(poses.points(ARMS), everything, atol=0.01)


@pytest.mark.parametrize(("kind", "tolerance"), [(np.float16, 0.5), (np.int16, 1), (">f8", 0.01)])
def test_other_kinds_of_numbers(kind, tolerance):
    assert_read(saved(POINTS[..., :2].astype(kind)), tolerance=tolerance)


def test_names_and_their_order_are_those_of_a_pose_file():
    ours = saved(ARRAYS["543 in Kaggle's order"]()).open()

    assert ours.names == PoseFile(write_holistic("a.pose", POINTS)).open().names


def test_a_confidence_hides_points_and_a_depth_does_not():
    unsure, expected = POINTS[:, NO_FACE], EXPECTED.copy()
    unsure[7, 15, 2:], expected[7, 4] = 0, np.nan

    assert_read(saved(unsure[..., :3]))
    assert_read(saved(unsure[..., [0, 1, 3]]), expected)
    assert_read(saved(unsure), expected)


def test_a_third_value_that_may_be_either_is_asked_for():
    values, expected = POINTS[:, NO_FACE, :3], EXPECTED.copy()
    values[..., 2] = 0.4
    values[7, 15, 2], expected[7, 4] = 0, np.nan

    with pytest.raises(SigndetError, match="'mediapipe-75 depth' or 'mediapipe-75 confidence'"):
        saved(values).open()
    assert_read(saved(values, skeleton="mediapipe-75 depth"))
    assert_read(saved(values, skeleton="Confidence"), expected)


def test_shares_need_the_size_of_the_picture_and_pixels_do_not():
    with pytest.raises(SigndetError, match="--picture-size or in a column 'picture_size'"):
        saved(SHARES, picture_size=None).open()
    assert_read(saved(POINTS, picture_size=None))


@pytest.mark.parametrize("size", [None, (16, 9)])
def test_pixels_of_mediapipe_without_a_visibility_need_the_size_in_pixels(size):
    with pytest.raises(SigndetError, match=r"has no visibility.* --picture-size"):
        saved(POINTS[..., :3], picture_size=size).open()
    assert_read(saved(POINTS[:, WHOLE_BODY, :2], picture_size=size))


def test_points_that_show_no_person_need_a_skeleton():
    values = np.random.default_rng(0).uniform(10, 700, (20, 67, 2))

    with pytest.raises(SigndetError, match="mediapipe-67 or openpose-67 with --skeleton"):
        saved(values).open()
    assert_read(saved(values, skeleton="openpose-67"), values[:, [5, 2]], SHOULDERS)


def hands_from_their_wrists():
    values = SHARES[:, NO_FACE, :2].copy()
    values[:, 33:] -= values[:, [33] * 21 + [54] * 21]
    return values


@pytest.mark.parametrize(
    ("values", "skeleton", "message"),
    [
        (XYC[:, :27], "", "none of the choices for `skeleton`: mediapipe-33, "),
        (np.random.default_rng(0).normal(size=(20, 1024)), "", "features=precomputed"),
        (np.random.default_rng(0).normal(size=(20, 258)), "", "features=precomputed"),
        (hands_from_their_wrists(), "", "in doubt"),
        (XYC[:, NO_FACE] * (1, -1, 1), "", "upright"),
        (XYC[:, COCO][..., [1, 0, 2]], "", "x before y"),
        (XYC[:, COCO][..., [1, 0, 2]] + np.eye(17)[5, :, None] * (0, -9, 0), "", "x before y"),
        (flat(*XYC[:, NO_FACE].transpose(2, 0, 1)), "", "in doubt"),
        (XYC[:, NO_FACE].swapaxes(0, 1), "", "none of the choices"),
        (XYC[:, BODY_25], "mediapipe-25", "but openpose-25"),
        (XYC, "coco-133", "but mediapipe-543"),
        (XYC, "kinect", "Give one of mediapipe-33"),
        (np.stack([XYC[:, NO_FACE]] * 12), "", "one recording"),
        (XYC[0], "", "one recording"),
        (np.array([{}, {}]), "", "seems to be a pickle"),
    ],
)
def test_an_array_in_doubt_is_refused(values, skeleton, message):
    with pytest.raises(SigndetError, match=message):
        saved(values, skeleton=skeleton).open()


def test_an_array_without_anybody_is_read():
    assert not saved(np.zeros((20, 258))).open().shows_anybody()


def test_several_people_are_told_apart():
    both = np.stack([person(1, 20, (5, 15), x=200), POINTS], axis=1)
    both[::2] = both[::2, ::-1]

    with pytest.raises(SigndetError, match="several people"):
        saved(both).open()
    assert len(saved(both).everybody()) == 2
    assert_read(saved(both, crop=Crop(400, 0, 800, 720)))


def test_scores_and_frame_numbers_beside_the_points():
    kept, scores, expected = np.r_[:8, 9:20], XYC[:, WHOLE_BODY, 2], EXPECTED.copy()
    scores[7, 9], expected[7, 4], expected[8] = 0.2, np.nan, np.nan
    arrays = {"keypoints": XYC[kept][:, None, WHOLE_BODY, :2], "frame_ids": kept, "fps": 25}
    arrays |= {"keypoint_scores": scores[kept, None], "bboxes": np.ones((19, 1, 4))}
    np.savez_compressed("a.npz", **arrays)
    with h5py.File("a.h5", "w") as file:
        file.update({f"talk/{key}": values for key, values in arrays.items()})
        file["other/scores"] = np.zeros((19, 1, 133))

    assert_read(source("a.npz"), expected)
    assert_read(source("a.h5", "talk/keypoints"), expected)


PARTS = {
    "by side": {
        "rh": SHARES[:, RIGHT, :3],
        "left_hand": SHARES[:, LEFT, :3],
        "pose": SHARES[:, BODY],
    },
    "both hands in one": {"pose": XYC[:, BODY], "hands": XYC[:, [LEFT, RIGHT]], "face": XYC[:, :9]},
    "as OpenPose names them": {
        f"{part}_keypoints_2d": flat(XYC[:, rows])
        for part, rows in (("pose", BODY_25), ("hand_left", LEFT), ("hand_right", RIGHT))
    },
    "with others": {"landmarks": XYC, "world_landmarks": -XYC, "confidence": np.ones(20)},
}


@pytest.mark.parametrize("name", PARTS)
def test_several_arrays_of_one_recording(name):
    np.savez("a.npz", **PARTS[name])
    with h5py.File("a.h5", "w") as file:
        file.update({f"talk/{key}": values for key, values in PARTS[name].items()})

    assert_read(source("a.npz"))
    assert_read(source("a.h5"))


def test_the_visibility_of_a_part_lies_beside_it():
    visibility, expected = np.ones((20, 33)), EXPECTED.copy()
    visibility[7, 15], expected[7, 4] = 0, np.nan
    parts = {"pose": SHARES[:, BODY, :3], "hands": SHARES[:, 501:, :3]}
    np.savez("a.npz", **parts, pose_visibility=visibility)

    assert_read(source("a.npz"), expected)


def test_of_several_recordings_one_is_named():
    np.savez("a.npz", first=0 * XYC, second=XYC)

    with pytest.raises(SigndetError, match="first, second"):
        source("a.npz").open()
    assert_read(source("a.npz", "second"))


LONG = long_table(POINTS, ("left_hand", "pose", "right_hand"))
WIDE = wide_table(POINTS)
TABLES = {
    "long": lambda: LONG,
    "long with the face": lambda: long_table(POINTS),
    "long, shuffled and without what is missing": lambda: LONG.dropna().sample(
        frac=1, random_state=0
    ),
    "long from frame 1": lambda: LONG.assign(frame=LONG.frame + 1),
    "long with one label": lambda: LONG[["frame", "x", "y"]].assign(
        landmark=LONG.type + "_" + LONG.landmark_index.astype(str)
    ),
    "wide": lambda: WIDE,
    "wide by axis": lambda: wide_table(POINTS, "{axis}_{part}_{index}").sort_index(axis=1),
    "wide from 1": lambda: wide_table(POINTS, "{axis}{number}", "xyzv").assign(label="hello"),
    "wide by name": lambda: wide_table(POINTS, "{axis}_{point}").rename(columns=str.upper),
    "wide with milliseconds": lambda: WIDE.assign(time=40 * WIDE.index)[::-1],
    "wide with seconds": lambda: WIDE.assign(Timestamp=WIDE.index / 25),
    "wide by side": lambda: WIDE.rename(columns=lambda name: name.replace("_hand", "")),
    "wide with a clock": lambda: WIDE.assign(timestamp=1.7e9 + WIDE.index / 25),
    "wide with the arms alone": lambda: WIDE.filter(regex="hand|pose_1[1-6]"),
    "wide with a box": lambda: WIDE.rename(columns=lambda name: name.replace("pose", "kp")).assign(
        x11=0.1, y11=0.1
    ),
    "long in two spellings": lambda: LONG.assign(
        type=LONG.type.where(LONG.frame > 9, LONG.type.str.upper())
    ),
    "long with its own word for the part": lambda: LONG.rename(columns={"type": "source"}),
    "an array of features": lambda: pd.DataFrame(ARRAYS["258 flat"]()).add_prefix("f"),
    "an array": lambda: pd.DataFrame(ARRAYS["258 flat"]()).rename(columns=str),
}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("name", TABLES)
def test_tables(name, suffix):
    assert_read(table(TABLES[name](), f"a.{suffix}"))


@pytest.mark.parametrize(
    "how", [{"sep": ";", "decimal": ","}, {"sep": "\t", "encoding": "utf-16"}, {"index": True}]
)
def test_a_table_as_a_spreadsheet_saves_it(how):
    assert_read(table(LONG, **how))
    assert_read(table(WIDE, **how))


def test_a_space_after_each_comma():
    file = table(WIDE)
    write(file.path, file.path.read_text().replace(",", ", "))

    assert_read(file)


def test_an_array_saved_as_text():
    np.savetxt("a.csv", ARRAYS["225 flat"](), delimiter=",")

    assert_read(source("a.csv"))


@pytest.mark.parametrize("clock", [{"frame": WIDE.index}, {"time_ms": WIDE.index * 40}])
def test_rows_that_are_left_out_keep_their_time(clock):
    expected = EXPECTED.copy()
    expected[[0, 1, 8]] = np.nan

    assert_read(table(WIDE.assign(**clock).drop([0, 1, 8])), expected)


def test_every_second_frame_gives_half_the_rate():
    file = table(WIDE.assign(frame=WIDE.index)[::2])

    assert_read(file, EXPECTED[::2])
    assert file.open().fps == 12.5


def test_a_hand_without_rows_is_missing():
    expected = EXPECTED.copy()
    expected[:, 6:27] = np.nan

    assert_read(table(LONG[LONG.type != "left_hand"]), expected)


def test_a_frame_number_alone_is_a_frame_without_anybody():
    file, expected = table(WIDE.rename_axis("frame"), index=True), EXPECTED.copy()
    write(file.path, re.sub(r"(?m)^8,.*", "8", file.path.read_text()))
    expected[8] = np.nan

    assert_read(file, expected)


def test_the_body_and_the_face_without_hands():
    rows = pd.DataFrame(flat(SHARES[:, :501]))
    rows.columns = [f"{axis}{number}" for number in range(1, 502) for axis in "xyzv"]

    assert_read(table(rows), EXPECTED[:, :6], ARMS)


def test_one_recording_of_a_table_is_named():
    both = pd.concat(
        {7: wide_table(person(1, 20, (5, 15))), 18: WIDE}, names=["sequence_id", "frame"]
    )
    both.to_parquet("a.parquet")

    assert_read(source("a.parquet", "18"))
    assert source("a.parquet", "18").content() != source("a.parquet", "7").content()
    with pytest.raises(SigndetError, match="holds 7, 18, but not 8"):
        source("a.parquet", "8").open()


def test_a_table_of_two_people():
    other = wide_table(person(1, 20, (5, 15), x=200))
    both = pd.concat([WIDE.assign(person_id="a"), other.assign(person_id="b")])

    assert len(table(both.assign(frame=both.index)).everybody()) == 2


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.concat([LONG, LONG]), "frame 0 twice"),
        (LONG.drop(columns="frame"), "which frame"),
        (WIDE.assign(frame=WIDE.index % 10), "frame 0 twice"),
        (WIDE.assign(sequence_id=WIDE.index // 10), "holds 0, 1. Name one after a colon"),
        (WIDE.assign(time=WIDE.index * 20), "20 apart, which does not fit 25 fps"),
        (WIDE.assign(frame=WIDE.index * 10**6), "limit"),
        (WIDE.assign(pose_11_x="left"), "no number"),
        (WIDE.rename(columns=lambda name: name.replace("_hand", "_paw")), "may be hands"),
        (WIDE.filter(regex="pose|hand_[048]_"), "all 21"),
        (LONG[LONG.type != "pose"], "no shoulders"),
        (LONG.reset_index(), "too many values"),
        (LONG[:0], "no rows"),
        (pd.DataFrame({"start": [1], "end": [2]}), "without keypoints"),
    ],
)
def test_a_table_in_doubt_is_refused(frame, message):
    with pytest.raises(SigndetError, match=message):
        table(frame).open()


def test_a_row_without_the_cells_of_a_missing_hand_is_refused():
    edit(table(WIDE).path, "," * 64, ",")

    with pytest.raises(SigndetError, match="Row #5: Expected 225 columns"):
        source("a.csv").open()


def test_damaged_tables_are_named():
    table(LONG, "a.parquet"), table(LONG)
    write("a.parquet", Path("a.parquet").read_bytes()[:-9])
    edit("a.csv", "0-pose-3,", "0-pose-3,1,")

    for name in ("a.parquet", "a.csv"):
        with pytest.raises(SigndetError, match=f"{name}: is not a whole"):
            source(name).open()


@pytest.mark.parametrize("shape", [(12_000_000, 33, 2), (3_000_000, 33, 2), (3_000_000, 543, 3)])
def test_an_array_past_the_limits_is_refused_from_its_header(shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    with zipfile.ZipFile("a.npz", "w") as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)  # reading any row would fail

    with pytest.raises(SigndetError, match="past the limit"):
        source("a.npz").open()


def test_parquet_past_the_limits_is_refused_from_its_footer(monkeypatch):
    monkeypatch.setattr(keypoint_table, "MAX_PREDICTION_ROWS", len(LONG) - 1)
    file = table(LONG, "a.parquet")
    whole = file.path.read_bytes()
    write("a.parquet", whole[:4] + bytes(500) + whole[504:])  # reading any row would fail

    with pytest.raises(SigndetError, match="past the limit"):
        file.open()


def test_the_movement_is_the_same_in_any_format_and_size():
    copies = [PoseFile(write_holistic("a.pose", POINTS)), saved(XYC[:, WHOLE_BODY] * (2, 2, 1))]
    copies += [table(LONG, "a.parquet"), table(WIDE, float_format="%.7f")]

    (movement,) = {copy.movement() for copy in copies}

    assert movement not in (None, saved(person(1, 20, (5, 15))).movement())
    assert movement != saved(person(0, 20, (0, 8))).movement()  # only the hands differ
    assert saved(POINTS[[0] * 15 + [9] * 5]).movement() is None
