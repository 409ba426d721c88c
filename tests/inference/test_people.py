from pathlib import Path

import numpy as np
import pympi
import pytest

import signdet as package
from signdet.poses.people import routes_of
from tests.support import files
from tests.support.running import finish, json_of, needs_mediapipe, rows_of, start
from tests.support.videos import FPS, clip, compose, tile_of

FRAMES = 64
# x, y, width and height. The detector is sure of these signs; near 0.5, any resizing can tip it.
TILES = {
    "side by side": {"bbaf2n": (0, 0, 360, 288), "12328": (360, 48, 288, 192)},
    "grid": {
        "65204": (0, 88, 360, 200),
        "bbaf2n": (360, 0, 360, 288),
        "lbax4n": (0, 288, 360, 288),
        "12328": (396, 288, 288, 192),
    },
    "inset": {"lbax4n": (0, 0, 1152, 648), "12328": (850, 440, 288, 192)},
}


def composed(data, layout):
    return compose("call.mp4", data, TILES[layout], FRAMES)


@pytest.fixture(scope="module")
def own_share(published, data, tmp_path_factory):
    """Of the frames that are signing, in each clip alone."""
    detector, folder, shares = package.load(published), tmp_path_factory.mktemp("own"), {}
    for name in TILES["grid"]:
        path = files.write_video(folder / f"{name}.mp4", clip(data, name, None, FRAMES), FPS)
        shares[name] = np.mean(detector(path).probabilities >= 0.5)
    assert max(shares.values()) > 0.3 and min(shares.values()) == 0
    return shares


@needs_mediapipe
@pytest.mark.parametrize("layout", TILES)
def test_each_person_is_found_once_and_judged_as_in_their_own_clip(
    signdet, published, data, own_share, layout
):
    signdet("predict", published, composed(data, layout), "--people", "all", "--out", "a.json")

    people = json_of("a.json")["people"]
    shares = {
        tile_of(one["box"], TILES[layout]): np.mean(np.array(one["probabilities"]) >= 0.5)
        for one in people
    }
    assert len(people) == len(TILES[layout]) and people == sorted(people, key=lambda p: p["box"])
    assert shares == pytest.approx({name: own_share[name] for name in TILES[layout]}, abs=0.05)


@needs_mediapipe
def test_an_interpreter_in_a_corner_is_not_passed_over(signdet, published, data):
    message = signdet.fails("predict", published, composed(data, "inset"), "--out", "a.json")

    assert "several people" in message and "--people all" in message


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


def test_a_smaller_person_stops_a_single_answer_only_if_they_sign(signdet, published):
    options = ("--fps", FPS, "--out", "a.json")
    signing = openpose(waving([], 200), waving([(1, 7)], 900, 40))
    assert "--people all" in signdet.fails("predict", published, signing, *options)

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
    assert sorted(pympi.Eaf("a.eaf").get_tier_names()) == ["signing", "signing-person-2"]


def test_a_hidden_face_keeps_its_place_until_somebody_else_takes_it_and_a_hand_is_no_face():
    def looks(x, size, numbers):
        return [(number, x, 100, size, 300) for number in numbers]

    hides = looks(100, 40, [*range(10), *range(16, 40)])
    hand = looks(900, 20, range(0, 40, 3))
    seen = [*hides, *looks(500, 40, range(20)), *looks(590, 40, range(20, 40)), *hand]

    routes = routes_of(sorted(seen), 40)

    # The person at 500 moved to 590, or was replaced: either way one route runs there at a time.
    assert sorted(routes[0]) == list(range(40))
    assert sorted(look for route in routes[1:] for look in route) == list(range(40))


@needs_mediapipe
def test_a_server_without_libgl_is_told_what_to_install(published, tmp_path, monkeypatch):
    cause = "libGL.so.1: cannot open shared object file: No such file or directory"
    files.write("server/cv2.py", f"raise ImportError({cause!r})")  # as OpenCV does there
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "server"))
    video = files.write_video("a.mp4", [files.plain(99)] * 25)

    output = finish(start("predict", published, video, "--out", "a.json"), code=1)

    assert "apt-get install libgl1" in output and "Traceback" not in output
