"""What `signdet predict` reads, and what the output for each input is called."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from signdet.core.errors import SigndetError, some
from signdet.corpora.base import Media, feature_source, pose_source
from signdet.features.base import Extractor
from signdet.formats.arrays import ArrayFile, digest_of_array, file_and_key, is_array_file
from signdet.formats.crop import Crop
from signdet.formats.kinds import refuse_other_kind, wrong_kind
from signdet.formats.video import Video, is_video
from signdet.poses.keypoint_table import NO_KEYPOINTS
from signdet.poses.keypoints import is_keypoint_file, seems_keypoints
from signdet.poses.openpose import is_openpose_folder
from signdet.poses.pose_file import PoseFile
from signdet.runs.run import DETECTOR, RESULT, SPLIT
from signdet.system.cache import FileCache, user_cache
from signdet.system.files import printable
from signdet.system.outputs import Origin, entries_in, real_place

log = logging.getLogger(__name__)


def media_of(
    path: Path,
    fps: float | None,
    crop: str,
    extractor: Extractor,
    skeleton: str = "",
    picture_size: str = "",
) -> Media:
    """An array holds features if the run takes those, and else keypoints."""
    file, part, remedy = existing_file(path), Crop.parse(crop, str(path)), "Give it with --fps."
    if is_array_file(file) and _takes_features(extractor):
        if part is not None:
            raise SigndetError(f"{path}: holds features, which cannot be cropped.")
        return Media(features=feature_source(path, fps, remedy))
    if is_read_as_video(path):
        if not is_video(path):
            refuse_other_kind(path, "input")
        return Media(video=Video(path, part))
    if is_keypoint_file(file) and not (is_array_file(file) or seems_keypoints(file)):
        raise wrong_kind(path, "input", NO_KEYPOINTS)
    return Media(pose_source(path, fps, part, remedy, skeleton, picture_size))


def _takes_features(extractor: Extractor) -> bool:
    return extractor.source(Media(features=ArrayFile(Path(), None, 1))) is not None


def existing_file(path: Path) -> Path:
    """The file or folder of an input. For `x.h5:talk1`, that is `x.h5`."""
    file = file_and_key(path)[0]
    if not file.exists():
        raise SigndetError(f"{file}: no such file or folder. Check the path.")
    return file


def origin_of(path: Path) -> Origin:
    """An input as the record of outputs knows it."""
    file, key = existing_file(path), file_and_key(path)[1]
    with user_cache() as folder:
        cache = FileCache(folder)
        if key and is_array_file(file):  # the file may hold a whole corpus
            digest = cache.about(file, ["content", key], partial(digest_of_array, file, key))
        else:
            digest = cache.digest(file)
    return Origin(real_place(path), digest)


def has_changed(origin: Origin) -> bool:
    """Whether its path now leads to other content."""
    with suppress(SigndetError, OSError):  # whoever reads a missing file will report it
        return origin_of(origin.path).digest != origin.digest
    return False


def run_files(run: Path) -> list[Path]:
    """The files of a run that an output could overwrite."""
    return [run / name for name in (RESULT, DETECTOR, SPLIT)]


def is_read_as_video(path: Path) -> bool:
    """A file that the user names is tried as a video, whatever its suffix."""
    is_poses = path.is_dir() or path.suffix.lower() == ".pose"
    return not (is_poses or is_keypoint_file(file_and_key(path)[0]))


def inputs_for_fps(paths: Collection[Path], fps: float | None, alone: bool) -> set[Path]:
    """--fps is for the inputs that store no rate, and for a `.pose` file that is named `alone`."""
    if fps is None:
        return set()
    found = {
        path
        for path in paths
        if not is_read_as_video(path) and (alone or path.suffix.lower() != ".pose")
    }
    if not found:
        for path in paths:
            if is_read_as_video(path) and not is_video(path):  # such as keypoints in a pickle
                refuse_other_kind(path, "input")
        raise SigndetError(
            "--fps is for OpenPose folders, keypoints, arrays of features, or a .pose file that is "
            "the only input. Leave it out."
        )
    return found


def name_of(path: Path) -> str:
    file, key = file_and_key(path)
    if key:
        return f"{file.stem}-{key.replace('/', '-')}"
    return path.resolve().name if path.is_dir() else path.stem


def is_folder_of_inputs(path: Path) -> bool:
    return path.is_dir() and not is_openpose_folder(path)


def find_inputs(
    given: Sequence[Path], extractor: Extractor, own_folders: Sequence[Path]
) -> dict[Path, str]:
    """Each input with a name for its output, which mirrors the folders below what was given.

    `own_folders` are where this command puts clips and poses.
    """
    places, passed_over = {real_place(path) for path in given}, []

    def is_made_from_inputs(path: Path, origin: Origin) -> bool:
        """Our clips and poses would count a video twice. They are read if it is no input."""
        if not places.isdisjoint([origin.path, *origin.path.parents]):
            return True
        return any(real_place(path).is_relative_to(one.resolve()) for one in own_folders)

    def inside(folder: Path) -> Iterator[Path]:
        written = {path: entry.origin for path, entry in entries_in(folder).items()}
        for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
            try:
                if is_folder_of_inputs(path):
                    if path.is_symlink():  # it could lead in a circle
                        passed_over.append(path)
                    else:
                        yield from inside(path)
                elif not _is_input_for(extractor, path):
                    if path not in written and real_place(path) not in places:
                        passed_over.append(path)
                elif not ((origin := written.get(path)) and is_made_from_inputs(path, origin)):
                    yield path
            except OSError:  # such as a folder that we may not read: it will be listed as failed
                yield path

    found: dict[Path, tuple[Path, str]] = {}  # by real place, so that no input comes twice
    for top in given:
        paths = list(inside(top)) if is_folder_of_inputs(top) else [top]
        if not paths:
            raise SigndetError(f"{top}: holds no input. This run needs {extractor.needs}.")
        for path in paths:
            folder = Path() if path == top else path.parent.relative_to(top)
            found.setdefault(real_place(path), (path, (folder / name_of(path)).as_posix()))
    if passed_over:
        by_suffix = {path.suffix.lower(): path for path in reversed(passed_over)}
        log.info(
            "Passed over %d file(s) or linked folder(s) that are no input for this run, such as "
            "%s. To try one, name it.",
            len(passed_over),
            printable(some(sorted(by_suffix.values()), 20)),
        )
    return dict(found.values())


def _is_input_for(extractor: Extractor, path: Path) -> bool:
    if is_array_file(path) and _takes_features(extractor):
        return True
    if is_read_as_video(path):
        return is_video(path) and extractor.source(Media(video=Video(path))) is not None
    takes_poses = extractor.source(Media(PoseFile(path))) is not None
    return takes_poses and (not is_keypoint_file(path) or seems_keypoints(path))
