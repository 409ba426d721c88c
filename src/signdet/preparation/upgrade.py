"""All that is needed to open or reuse the corpora that earlier releases prepared.

`signdet.runs.upgrade` does the same for runs.
"""

import logging
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from signdet.formats.video import Video
from signdet.system.cache import FileCache

log = logging.getLogger(__name__)


def with_corrections(reading: dict[str, Any], source: object, cache: FileCache) -> dict[str, Any]:
    """Adds what 0.2.0 misread in a video, so that its features of that video are not reused.

    Its features of any other video stay valid, which can save days of computing.
    """
    if not isinstance(source, Video):
        return reading
    found = cache.about(source.path, ["misread", source.crop], partial(misread_by_0_2_0, source))
    return {**reading, "corrections": found} if found else reading


def misread_by_0_2_0(video: Video) -> list[str]:
    display, start = video.first_frame()
    with video.open() as (container, stream):
        stream.codec_context.skip_frame = "NONKEY"
        sizes = ((frame.width, frame.height) for frame in container.decode(stream))
        found = {
            "cover picture": stream.index != container.streams.video[0].index,
            "late start": start > 0,
            "mirrored": display.mirrored,
            "pixel shape": display.pixel_shape != 1,
            # Without a crop, each frame is stretched to the same square whatever its size.
            "size change": video.crop and any(size != display.stored for size in sizes),
        }
    return [name for name, applies in found.items() if applies]


def warn_of_unchecked_videos(folder: Path, version: int, features: Mapping[str, Any]) -> None:
    """Without the videos, `with_corrections` cannot tell which of them 0.2.0 misread."""
    if version == 1 and features.get("kind") == "backbone":
        log.warning(
            "%s was prepared by signdet 0.2.0 or earlier, which misread videos that are stored "
            "mirrored, have pixels that are not square, or start after their sound. If the corpus "
            "has such videos, prepare it again where they are.",
            folder,
        )


def holds_signers_of(table: str, settings: Mapping[str, Any]) -> bool:
    """Format 1 stored the ids of `dataset.signers` in the corpus, so that table may be gone."""
    return settings.get("signers") == table and not Path(table).expanduser().exists()
