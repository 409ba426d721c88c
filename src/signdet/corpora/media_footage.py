"""Finding out which footage a recording's files hold."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from signdet.core.errors import SigndetError
from signdet.core.footage import Footage, same_footage
from signdet.corpora.media import Media
from signdet.formats.signer_ids import signer_key
from signdet.system.file_cache import FileCache
from signdet.system.files import fingerprint

_ANY_SIZE = (10_000, 10_000)  # crops of a picture that cannot be read still compare with each other


def source_settings(source: Any) -> dict[str, Any]:
    """The fields of a video or pose source that decide what is read from its file."""
    values = asdict(source)
    return {field.name: values[field.name] for field in fields(source) if field.compare}


def footage_in(
    media: Mapping[str, Media], signer_of: Mapping[str, str | None], cache: FileCache
) -> dict[str, tuple[Footage, ...]]:
    """What each recording's poses, features and video show."""
    poses = {
        n: _footage(own.pose, cache) + _footage(own.features, cache) for n, own in media.items()
    }
    videos = {name: _footage(own.video, cache) for name, own in media.items()}
    # Where several people in one picture each bring their own poses, the poses tell them apart.
    people = defaultdict(set)
    first = same_footage(videos)
    for name in media:
        people[first[name]].add(signer_key(signer_of[name]) if poses[name] else None)
    return {
        name: poses[name] + (() if _tells_apart(people[first[name]]) else videos[name])
        for name in media
    }


def _tells_apart(signers: set[str | None]) -> bool:
    return len(signers) > 1 and None not in signers


def _footage(source: Any, cache: FileCache) -> tuple[Footage, ...]:
    if source is None or source.path is None:
        return ()
    path: Path = source.path
    try:
        if not hasattr(source, "content"):  # such as one camera of an archive
            settings = {**source_settings(source), "path": cache.digest(path), "fps": None}
            return (Footage(fingerprint(settings)),)
        content = cache.about(path, ["content", getattr(source, "key", None)], source.content)
        return (Footage(content, source.region() if hasattr(source, "region") else None),)
    except (SigndetError, OSError):  # a file that is missing or damaged has only its path
        crop, settings = getattr(source, "crop", None), source_settings(source)
        place = fingerprint({**settings, "path": path.resolve(), "fps": None, "crop": None})
        return (Footage(place, crop.box(_ANY_SIZE, path) if crop else None),)
