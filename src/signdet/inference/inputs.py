"""What `signdet predict` reads, and what the output for each input is called."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from signdet.core.errors import SigndetError
from signdet.corpora.media import Media
from signdet.features.base import Extractor
from signdet.formats.arrays import ArrayFile, file_and_key, is_array_file
from signdet.formats.video import Video, is_video
from signdet.poses.openpose import is_openpose_folder
from signdet.poses.pose_file import PoseFile
from signdet.runs.run import RECIPE, RESULT, SPLIT
from signdet.system.files import fingerprint
from signdet.system.outputs import last_written

SUMMARY, SPANS = "summary.csv", "spans.csv"


def run_files(run: Path) -> list[Path]:
    """The files of a run that an output could overwrite."""
    return [run / name for name in (RESULT, RECIPE, SPLIT)]


def is_folder_of_inputs(path: Path) -> bool:
    return path.is_dir() and not is_openpose_folder(path)


def name_of(path: Path) -> str:
    file, key = file_and_key(path)
    if key:
        return f"{file.stem}-{key.replace('/', '-')}"
    return path.resolve().name if path.is_dir() else path.stem


def _is_read_by(extractor: Extractor, path: Path) -> bool:
    if is_array_file(path):
        return extractor.source(Media(features=ArrayFile(path, None, 1))) is not None
    if path.is_dir() or path.suffix.lower() == ".pose":
        return extractor.source(Media(PoseFile(path))) is not None
    return is_video(path) and extractor.source(Media(video=Video(path))) is not None


def _inside(folder: Path, extractor: Extractor) -> Iterator[Path]:
    for path in sorted(folder.glob("[!.]*")):
        if is_folder_of_inputs(path):
            yield from () if path.is_symlink() else _inside(path, extractor)
        elif _is_read_by(extractor, path):
            yield path


def _is_made_in(path: Path, folders: Sequence[Path]) -> bool:
    inside = any(path.resolve().is_relative_to(folder.resolve()) for folder in folders)
    return inside and bool(last_written(path))


def find_inputs(
    paths: Sequence[Path], extractor: Extractor, made: Sequence[Path]
) -> dict[str, Path]:
    """By the name of their output, which mirrors the folders below what was given.

    `made` has the folders for our clips and poses, which are no inputs of the next run.
    """
    found: dict[Path, Path] = {}
    for given in paths:
        inside = list(_inside(given, extractor)) if is_folder_of_inputs(given) else [given]
        if given.is_dir():
            inside = [path for path in inside if not _is_made_in(path, made)]
        if not inside:
            raise SigndetError(f"{given}: holds no input. This run needs {extractor.needs}.")
        for path in inside:
            found.setdefault(path, path.parent.relative_to(given) if path != given else Path())
    names = {path: (folder / name_of(path)).as_posix() for path, folder in found.items()}
    tables = [Path(table).stem for table in (SUMMARY, SPANS)]
    # Names that clash gain their file's suffix, and if they still clash, a hash of its path.
    for ending in (lambda path: path.suffix, lambda path: f"-{fingerprint(path.resolve(), 6)}"):
        uses = Counter(name.casefold() for name in [*names.values(), *tables])
        names |= {p: name + ending(p) for p, name in names.items() if uses[name.casefold()] > 1}
    return {name: path for path, name in names.items()}
