"""Generated files in the real formats. Other libraries write them wherever one can."""

import gzip
import json
from fractions import Fraction
from pathlib import Path
from xml.sax.saxutils import quoteattr

import av
import numpy as np

OPENPOSE_PARTS = {
    "pose": (0, 25),
    "face": (25, 95),
    "hand_left": (95, 116),
    "hand_right": (116, 137),
}


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def skeleton(seconds=2.0, fps=25, signing=(), x=300.0, size=100.0):
    """frames x 137 x (x, y, confidence). While signing, the hands circle once a second."""
    times = np.arange(round(seconds * fps)) / fps
    points = np.ones((len(times), 137, 3))
    points[..., 0], points[..., 1] = x + size * np.linspace(-0.3, 0.3, 137), 2 * size
    points[:, 2, 0], points[:, 5, 0] = x - size / 2, x + size / 2
    moving = sum(((a <= times) & (times < b) for a, b in signing), np.zeros(len(times)))
    angle = 2 * np.pi * np.cumsum(moving) / fps
    points[:, 95:, :2] += 0.3 * size * np.column_stack([np.cos(angle), np.sin(angle)])[:, None]
    return points


def openpose_frame(*people, without=()):
    def person(points):
        return {
            f"{part}_keypoints_2d": [] if part in without else points[a:b].round(3).ravel().tolist()
            for part, (a, b) in OPENPOSE_PARTS.items()
        }

    return {"version": 1.3, "people": [{"person_id": [-1], **person(one)} for one in people]}


def write_openpose(folder, frames):
    for number, frame in enumerate(frames):
        write(Path(folder) / f"clip_{number:012}_keypoints.json", json.dumps(frame))
    return Path(folder)


def write_archive(path, cameras, **style):
    """`cameras` maps a name to its frames by number."""
    wrapper = [
        {"id": "x", "camera": name, "width": 1280, "height": 720, "frames": frames}
        for name, frames in cameras.items()
    ]
    return write(path, gzip.compress(json.dumps(wrapper, **style).encode(), 1))


def write_pose(path, points, fps=25):
    """One person as frames x 137 x 3, or several as frames x people x 137 x 3."""
    from pose_format import Pose
    from pose_format.numpy import NumPyPoseBody
    from pose_format.pose_header import PoseHeader, PoseHeaderDimensions
    from pose_format.utils.openpose import OpenPose_Components

    points = (points if points.ndim == 4 else points[:, None]).astype(np.float32)
    header = PoseHeader(0.2, PoseHeaderDimensions(1280, 720, 0), OpenPose_Components)
    with write(path, "").open("wb") as file:
        Pose(header, NumPyPoseBody(fps, points[..., :2], points[..., 2])).write(file)
    return Path(path)


def write_video(path, pictures, fps=25, times=None, rotation=None):
    path = write(path, "")
    codec = {".webm": "libvpx", ".avi": "mpeg4"}.get(path.suffix, "libx264")
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=Fraction(fps).limit_denominator(1001))
        stream.height, stream.width = pictures[0].shape[:2]
        stream.options = {"crf": "12"} if codec == "libx264" else {}
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if rotation is not None:
            stream.set_display_rotation(rotation)
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
            if times is not None:
                frame.pts, frame.time_base = round(1000 * times[number]), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def plain(colour, size=(48, 64)):
    return np.full((*size, 3), colour, dtype=np.uint8)


def pictures_of(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def write_eaf(path, tiers, media=()):
    """As the DGS Corpus has it: one line, no declaration, umlauts as character references.

    `tiers` maps a name to a participant and stretches; `media` holds URLs with offsets.
    """
    slots, body = [], []
    for name, (participant, stretches) in tiers.items():
        who = f" PARTICIPANT={quoteattr(participant)}" if participant else ""
        body.append(f'<TIER TIER_ID={quoteattr(name)} LINGUISTIC_TYPE_REF="text"{who}>')
        for stretch in stretches:
            n = len(slots)
            slots += [
                f'<TIME_SLOT TIME_SLOT_ID="t{n + i}" TIME_VALUE="{round(1000 * time)}"/>'
                for i, time in enumerate(stretch)
            ]
            body.append(
                f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{n}" TIME_SLOT_REF1="t{n}" '
                f'TIME_SLOT_REF2="t{n + 1}"><ANNOTATION_VALUE>x</ANNOTATION_VALUE>'
                "</ALIGNABLE_ANNOTATION></ANNOTATION>"
            )
        body.append("</TIER>")
    links = "".join(
        f'<MEDIA_DESCRIPTOR MEDIA_URL={quoteattr(url)} MIME_TYPE="video/mp4" '
        f'TIME_ORIGIN="{round(1000 * offset)}"/>'
        for url, offset in media
    )
    text = (
        f'<ANNOTATION_DOCUMENT FORMAT="3.0"><HEADER TIME_UNITS="milliseconds">{links}</HEADER>'
        f"<TIME_ORDER>{''.join(slots)}</TIME_ORDER>{''.join(body)}</ANNOTATION_DOCUMENT>"
    )
    return write(path, text.encode("ascii", "xmlcharrefreplace"))


def edit(path, old, new):
    path = Path(path)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
