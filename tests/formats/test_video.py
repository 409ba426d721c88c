from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from av.stream import Disposition
from PIL import Image

from signdet.core.errors import SigndetError
from signdet.formats.crop import Crop
from signdet.formats.video import Video, is_video, write_mp4
from signdet.preparation.upgrade import misread_by_0_2_0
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


@pytest.mark.parametrize("name", ["a.gif", "a.GIF", "a.apng"])
def test_an_animation_is_a_video_and_a_still_picture_is_not(name):
    first, *rest = map(Image.fromarray, counting(20))
    first.save(name, save_all=True, append_images=rest, duration=100)
    first.save("a.png")

    assert is_video(Path(name)) and not is_video(Path("a.png"))
    assert numbers(Video(Path(name)).frames(10, [(0, 20)])) == list(range(20))


def test_the_timing_is_read_once_for_any_crop_until_the_file_changes():
    path = write_video("a.mp4", counting(25))
    assert Video(path).timing() is Video(path, Crop(0, 0, 9, 9)).timing()

    assert Video(write_video(path, counting(50))).timing().duration == pytest.approx(2)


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


@pytest.mark.parametrize("content", [b"", bytes(999)])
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


def remux(source, target, shift=0.0, sound=False, matrix=None, pixel_shape=None):
    """The same coded pictures, `shift` seconds later, in another container."""
    with av.open(str(source)) as old, av.open(target, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        new.metadata["title"] = target
        if matrix is not None:
            a, b, c, d = (2**16 * factor for factor in matrix)
            stream.set_display_matrix([a, b, 0, c, d, 0, 0, 0, 2**30])
        if pixel_shape is not None:
            stream.codec_context.sample_aspect_ratio = pixel_shape
        if sound:
            track = new.add_stream("aac", rate=48000, layout="mono")
            silence = np.zeros((1, 48000), np.float32)
            frame = av.AudioFrame.from_ndarray(silence, format="fltp", layout="mono")
            frame.sample_rate, frame.pts = 48000, 0
            new.mux([*track.encode(frame), *track.encode()])
        for packet in old.demux(video=0):
            if packet.size:
                ticks = round(shift / packet.time_base)
                packet.pts, packet.dts = packet.pts + ticks, packet.dts + ticks
                packet.stream = stream
                new.mux(packet)
    return Path(target)


@pytest.mark.parametrize("suffix", ["mp4", "mov"])
def test_a_title_that_is_not_utf_8_does_no_harm(suffix):
    path = remux(write_video("a.mp4", counting(9)), f"Gebarde.{suffix}")
    assert b"Gebarde" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Gebarde", "Gebärde".encode("latin-1")))

    assert numbers(Video(path).frames(25, [(0, 9)])) == list(range(9))


def disc(width=128, height=96, x=32, y=24, radius=12, squeezed=1):
    rows, columns = np.indices((height, width // squeezed)) + 0.5
    inside = np.hypot(columns * squeezed - x, rows - y) < radius
    return np.where(inside[..., None], plain(255, inside.shape), 0).astype(np.uint8)


def extent(picture):
    """The middle of what is bright, as x and y, and its width and height."""
    rows, columns = np.nonzero(picture[..., 1] > 128)
    return columns.mean() + 0.5, rows.mean() + 0.5, np.ptp(columns) + 1, np.ptp(rows) + 1


@pytest.mark.parametrize(
    ("matrix", "place", "mirrored"),
    [  # The disc is stored at 32, 24 of 128 x 96. A matrix takes x, y to a x + c y, b x + d y.
        ((1, 0, 0, 1), (32, 24), False),
        ((-1, 0, 0, -1), (96, 72), False),
        ((0, 1, -1, 0), (72, 32), False),
        ((0, -1, 1, 0), (24, 96), False),
        ((-1, 0, 0, 1), (96, 24), True),
        ((1, 0, 0, -1), (32, 72), True),
        ((0, 1, 1, 0), (24, 32), True),
        ((0, -1, -1, 0), (72, 96), True),
    ],
)
def test_all_eight_display_matrices_are_applied(matrix, place, mirrored):
    video = Video(remux(write_video("a.mp4", [disc()] * 3), "b.mp4", matrix=matrix))

    (whole,), (square,) = (video.frames(25, [(0, 1)], size) for size in (None, 64))

    for picture in (whole, *video.gallery(1)):
        assert extent(picture) == pytest.approx((*place, 24, 24), abs=1)
    shares = np.divide(place, whole.shape[1::-1])
    assert extent(square)[:2] == pytest.approx(64 * shares, abs=1)
    assert misread_by_0_2_0(video) == (["mirrored"] if mirrored else [])


@pytest.mark.parametrize(("matrix", "place"), [(None, (32, 24)), ((0, 1, -1, 0), (72, 32))])
def test_wide_pixels_are_made_square_before_turning_and_cropping(matrix, place):
    stored = write_video("a.mp4", [disc(squeezed=2)] * 3)
    path = remux(stored, "b.mp4", matrix=matrix, pixel_shape=Fraction(2))

    (whole,) = Video(path).frames(25, [(0, 1)])
    (part,) = Video(path, Crop(place[0] - 20, place[1] - 20, 40, 40)).gallery(1)

    assert extent(whole) == pytest.approx((*place, 24, 24), abs=1)
    assert extent(part) == pytest.approx((20, 20, 24, 24), abs=1)
    assert misread_by_0_2_0(Video(path)) == ["pixel shape"]
    assert Video(path, Crop.parse("top", "")).region() == (0, 0, whole.shape[1], len(whole) / 2)


def joined(*parts, restart=False):
    """One transport stream of videos of 2 s each."""
    pieces = [
        remux(
            write_video("part.mp4", pictures), "part.ts", 1 if restart else 1 + 2 * number
        ).read_bytes()
        for number, pictures in enumerate(parts)
    ]
    return write("joined.ts", b"".join(pieces))


def test_a_size_that_changes_midway_is_fitted_into_the_first():
    twice, narrow = disc(256, 192, 64, 48, 24), disc(96, 96, 16)  # the bars are 16 wide
    path = joined([disc()] * 50, [twice] * 50, [narrow] * 50)
    cropped = Video(path, Crop(0, 0, 64, 48))

    for video, shape in ((Video(path), (96, 128, 3)), (cropped, (48, 64, 3))):
        for picture in video.frames(1, [(0, 6)]):
            assert picture.shape == shape
            assert extent(picture) == pytest.approx((32, 24, 24, 24), abs=1)
    assert misread_by_0_2_0(cropped) == ["size change"]


def test_timestamps_that_start_again_are_refused():
    with pytest.raises(SigndetError, match="timestamps start again"):
        Video(joined(counting(50), counting(50), restart=True)).timing()


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_a_picture_that_starts_after_the_sound_keeps_its_time(suffix):
    video = Video(remux(write_video("a.mp4", counting(50)), f"b.{suffix}", shift=1, sound=True))

    timing, pictures = video.timing(), list(video.frames(5, [(0, 15)]))

    assert (timing.times[0], timing.duration) == pytest.approx((1, 3), abs=0.025)
    assert (timing.fps, len(timing.times)) == (25, 50)
    assert not np.any(pictures[:5])
    assert numbers(pictures[5:]) == pytest.approx(range(2, 50, 5), abs=1)
    assert misread_by_0_2_0(video) == ["late start"]


@pytest.mark.parametrize(("shift", "sound"), [(0, True), (0.03, True), (1, False)])
def test_a_start_that_nobody_would_notice_changes_nothing(shift, sound):
    video = Video(remux(write_video("a.mp4", counting(9)), "b.mkv", shift, sound))

    assert (video.timing().times[0], misread_by_0_2_0(video)) == (0, [])
    assert numbers(video.frames(25, [(0, 9)])) == list(range(9))


def test_a_video_at_1000_fps_is_refused():
    with pytest.raises(SigndetError, match="runs at 1000 fps"):
        Video(write_video("a.mp4", counting(30), fps=1000)).timing()


def test_content_is_the_coded_pictures_in_any_container():
    path, other = write_video("a.mp4", counting(30)), write_video("c.mp4", counting(30)[::-1])
    copies = [remux(path, f"b.{suffix}", 1, sound=True) for suffix in ("mov", "mkv", "ts")]

    (content,) = {Video(copy).content() for copy in (path, *copies)}

    assert len(content) == 32 and content != Video(other).content()
    assert Video(path).region() is None
    with pytest.raises(SigndetError, match=r"gone\.mp4"):
        Video(Path("gone.mp4")).content()


def test_a_cover_picture_is_not_the_film():
    with av.open("a.mp4", "w") as container:
        streams = [
            container.add_stream(codec, 25, width=64, height=48) for codec in ("png", "libx264")
        ]
        streams[0].codec_context.pix_fmt = "rgb24"
        streams[0].disposition = Disposition.attached_pic
        for stream, pictures in zip(streams, ([plain(255)], counting(9)), strict=True):
            for picture in pictures:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
            container.mux(stream.encode())
    # FFmpeg stores the cover after the film. Other programs store it before.
    content = Path("a.mp4").read_bytes()
    film, cover = (content.rindex(box) - 4 for box in (b"trak", b"udta"))
    video = Video(write("b.mp4", content[:film] + content[cover:] + content[film:cover]))

    assert numbers(video.frames(25, [(0, 9)])) == list(range(9))
    assert misread_by_0_2_0(video) == ["cover picture"]


def test_a_video_that_was_trimmed_without_encoding_starts_at_the_cut():
    video = Video(remux(write_video("a.mp4", counting(50)), "b.mp4", shift=-1.6))

    assert video.timing().duration == pytest.approx(0.4)
    assert numbers(video.frames(25, [(0, 10)])) == list(range(40, 50))


@pytest.mark.parametrize("shape", [(720, 1280), (48, 64)])
def test_a_clip_has_its_colour_in_the_numbers_of_bt_709_and_says_so(shape):
    write_mp4(Path("a.mp4"), [np.full((*shape, 3), (0, 177, 64), np.uint8)] * 2, 25)

    with av.open("a.mp4") as container:
        frame = next(container.decode(video=0))
    # Y = 16 + 219 (0.7152 * 177 + 0.0722 * 64) / 255 = 128.7. BT.601 would give 111.5.
    assert frame.to_ndarray()[0, 0] == pytest.approx(128.7, abs=1.5) and frame.colorspace == 1
    (shown,) = Video(Path("a.mp4")).frames(25, [(0, 1)])
    assert shown[9, 9].tolist() == pytest.approx([0, 177, 64], abs=3)
