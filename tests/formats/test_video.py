import numpy as np
import pytest

from signdet.errors import SigndetError
from signdet.formats.crop import Crop
from signdet.formats.video import Video
from tests.support.files import plain, write, write_video


def counting(count):
    """Pictures whose brightness tells their number."""
    return [plain(20 + 4 * number) for number in range(count)]


def numbers(pictures):
    return [round((picture.mean() - 19.5) / 4) for picture in pictures]


@pytest.mark.parametrize("suffix", ["mp4", "webm", "avi", "mkv"])
def test_the_rate_comes_from_the_timestamps_in_any_container(suffix):
    timing = Video(write_video(f"a.{suffix}", counting(45), fps=30)).timing()

    assert (timing.fps, timing.duration) == pytest.approx((30, 1.5), rel=0.001)


def test_a_declared_rate_that_is_off_is_not_believed(data):
    timing = Video(data / "sample/videos/04434.mp4").timing()

    assert timing.declared_fps > 30.3
    assert timing.fps == pytest.approx(29.97, abs=0.01)


def test_resampling_takes_the_frame_that_shows_at_each_middle():
    video = Video(write_video("a.mp4", counting(30), fps=30))

    assert numbers(video.frames(25, [(0, 5), (20, 22)])) == [0, 1, 3, 4, 5, 24, 25]


def test_a_variable_frame_rate_keeps_pictures_at_their_times():
    times = [0, 0.04, 0.08, 0.4, 0.44, 0.48, 0.52, 0.56]
    video = Video(write_video("a.mkv", counting(8), times=times))

    assert video.timing().fps == 25
    assert numbers(video.frames(25, [(0, 12)])) == [0, 1, *[2] * 8, 3, 4]


def test_pictures_are_rgb_upright_and_cropped_as_they_are_seen():
    stored = plain((0, 0, 255))
    stored[:, 32:] = (255, 0, 0)  # a quarter turn anticlockwise brings the right half to the top
    path = write_video("phone.mp4", [stored] * 3, rotation=90)

    (whole,) = Video(path).frames(25, [(0, 1)])
    (top,) = Video(path, Crop.parse("top", "")).frames(25, [(0, 1)], size=224)

    assert (whole.shape, top.shape) == ((64, 48, 3), (224, 224, 3))
    np.testing.assert_allclose([whole[5, 5], whole[-5, 5]], [(255, 0, 0), (0, 0, 255)], atol=8)
    np.testing.assert_allclose(top.mean(axis=(0, 1)), (255, 0, 0), atol=8)


def test_a_gallery_is_spread_over_a_long_video():
    pictures = [plain(20 + 4 * (number // 50)) for number in range(2500)]

    seen = numbers(Video(write_video("a.mp4", pictures)).gallery(5))

    assert [number // 10 for number in seen] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("content", [b"", b"not a video" * 99])
def test_what_is_no_video_is_named(content):
    with pytest.raises(SigndetError, match=r"a\.mp4: is not a whole video"):
        Video(write("a.mp4", content)).timing()


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_a_truncated_video_is_refused(suffix):
    noise = list(np.random.default_rng(0).integers(0, 255, (200, 48, 64, 3), dtype=np.uint8))
    path = write_video(f"a.{suffix}", noise)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])

    with pytest.raises(SigndetError, match="not a whole video"):
        Video(path).timing()
