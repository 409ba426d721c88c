"""Predicting for many inputs: an output each, a summary, and nothing done twice."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from signdet.errors import SetupError, SigndetError
from signdet.files import fingerprint, read_json, write_json
from signdet.formats.openpose import is_openpose_folder
from signdet.formats.tables import write_table
from signdet.formats.video import is_video
from signdet.inference.outputs import Prediction
from signdet.memo import Memo

log = logging.getLogger(__name__)

SUMMARY = "summary.csv"


def is_pile(path: Path) -> bool:
    return path.is_dir() and not is_openpose_folder(path)


def name_of(path: Path) -> str:
    return path.resolve().name if path.is_dir() else path.stem


def _inside(folder: Path, poses: bool) -> Iterator[Path]:
    for path in sorted(folder.glob("[!.]*")):
        if is_pile(path):
            yield from () if path.is_symlink() else _inside(path, poses)
        elif is_video(path) or (poses and (path.is_dir() or path.suffix.lower() == ".pose")):
            yield path


def find_inputs(paths: Sequence[Path], poses: bool) -> dict[str, Path]:
    """By the name of their output, which mirrors the folders below what was given."""
    found: dict[Path, Path] = {}
    for given in paths:
        inside = list(_inside(given, poses)) if is_pile(given) else [given]
        if not inside:
            kinds = "videos, .pose files or OpenPose folders" if poses else "videos"
            raise SigndetError(f"{given}: holds no {kinds}. Check the path.")
        for path in inside:
            found.setdefault(path, path.parent.relative_to(given) if path != given else Path())
    names = {path: (folder / name_of(path)).as_posix() for path, folder in found.items()}
    for longer in (lambda path: path.suffix, lambda path: f"-{fingerprint(path.resolve(), 6)}"):
        uses = Counter(name.casefold() for name in [*names.values(), Path(SUMMARY).stem])
        names = {p: name + longer(p) * (uses[name.casefold()] > 1) for p, name in names.items()}
    return {name: path for path, name in names.items()}


@dataclass(frozen=True)
class Pile:
    predict: Callable[[Path], Prediction]
    made_with: str  # a hash of the model and the options
    folder: Path
    kind: str
    plot: bool
    force: bool

    def run(self, inputs: dict[str, Path]) -> Counter[str]:
        """How many were done, skipped and failed."""
        rows = []
        for name, path in tqdm(inputs.items(), "Predicting", unit="file", mininterval=1):
            try:
                status, seconds, signing = self._one(name, path)
                numbers = [round(seconds, 3), round(signing, 3), round(signing / seconds, 4)]
                rows.append([name, str(path), status, *numbers, ""])
            except SetupError:
                raise
            except SigndetError as error:
                log.warning("%s", error)
                rows.append([name, str(path), "failed", "", "", "", str(error)])
        header = (
            "recording",
            "input",
            "status",
            "seconds",
            "signing_seconds",
            "signing_share",
            "error",
        )
        write_table(self.folder / SUMMARY, header, rows)
        return Counter(str(row[2]) for row in rows)

    def _one(self, name: str, path: Path) -> tuple[str, float, float]:
        output, picture = (self.folder / f"{name}.{suffix}" for suffix in (self.kind, "png"))
        receipt = self.folder / ".done" / f"{fingerprint([name, self.kind])}.json"
        try:
            made = [self.made_with, Memo(receipt.parent).digest(path)]
        except OSError as error:
            raise SigndetError(f"{path}: {error.strerror}. Check the path.") from error
        skip = output.exists() and not self.force
        earlier = read_json(receipt) if skip and receipt.exists() else {}
        if skip and earlier.get("made") != made:
            raise SigndetError(
                f"{output}: exists, but not from this run and this input. Move it, or pass --force."
            )
        if skip and (picture.exists() or not self.plot):
            return "skipped", earlier["seconds"], earlier["signing"]
        prediction = self.predict(path)
        seconds, signing = prediction.seconds, prediction.signing_seconds
        if self.plot:
            prediction.plot(picture, name)
        if not skip:
            output.unlink(missing_ok=True)  # so that the new receipt never vouches for the old file
            write_json(receipt, {"made": made, "seconds": seconds, "signing": signing})
            prediction.write(output, name_of(path))
        return "done", seconds, signing
