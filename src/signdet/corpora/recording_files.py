"""Files that are named after their recordings, as other software keeps labels and predictions."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from signdet.core.errors import SigndetError, some
from signdet.formats import elan_text, subtitles, video
from signdet.formats.columns import respelling
from signdet.formats.elan import Annotation, Tier, Transcript, read_eaf
from signdet.formats.signer_ids import signer_key
from signdet.formats.tables import clean

log = logging.getLogger(__name__)

MEDIA = (*video.SUFFIXES, ".pose")
LABELS = (".eaf", *elan_text.SUFFIXES)
PREDICTIONS = (*LABELS, *subtitles.FORMATS)
_LANGUAGE = re.compile(r"\.[a-z]{2,3}(-\w+)*")


def has_tiers(path: Path) -> bool:
    """Subtitles count as a tier, whose values are the cues' texts."""
    return path.suffix.lower() in (".eaf", *subtitles.FORMATS) or elan_text.is_export(path)


def without_media_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot and f".{suffix.lower()}" in MEDIA else name


def files_in(path: Path) -> list[Path]:
    """The file itself, or all files below a folder that are not hidden."""
    if not path.exists():
        raise SigndetError(f"{path}: no such file or folder. Check the path.")
    found = (file for file in path.rglob("*") if file.is_file())
    shown = (f for f in found if not any(p.startswith(".") for p in f.relative_to(path).parts))
    return sorted(shown) if path.is_dir() else [path]


class RecordingFiles:
    """One file, a folder of them, or the files in ELAN's export of several."""

    def __init__(self, path: Path, suffixes: Collection[str]) -> None:
        self.path, self._suffixes = path, suffixes
        exported = elan_text.read_export(path) if elan_text.is_export(path) else []
        self._exported = {transcript.path: transcript for transcript in exported}
        files = list(self._exported) or files_in(path)
        self.files = [file for file in files if file.suffix.lower() not in (*MEDIA, ".pfsx")]
        self.readable = [file for file in self.files if file.suffix.lower() in suffixes]
        self.with_rivals: set[Path] = set()  # ELAN files that were preferred to another file
        self.notes: list[str] = []  # about the files that serve no recording

    def transcript(self, file: Path) -> Transcript:
        if file in self._exported or file.suffix.lower() == ".eaf":
            return self._exported.get(file) or read_eaf(file)
        if file.suffix.lower() in subtitles.FORMATS:
            return Transcript(file, {"cues": _cues(file)}, ())
        first, *others = elan_text.read_export(file)
        if others:
            raise SigndetError(f"{file}: is an export of several files. Name it, not its folder.")
        return Transcript(file, first.tiers, first.media)

    def transcripts(self) -> dict[str, Transcript]:
        """By the name of their recording, which has their folder too if two are called alike."""
        files = [file for file in self.readable if file.suffix.lower() == ".eaf"]
        taken = {next(self.names_of(file)) for file in files}
        others = (file for file in self.readable if next(self.names_of(file)) not in taken)
        names = {
            file: list(self.names_of(file)) for file in [*files, *filter(self.has_tiers, others)]
        }
        if not names:
            raise SigndetError(f"{self.path}: holds no .eaf file, nor ELAN's tab-delimited text.")
        uses = Counter(stem for _, stem in names.values())
        return {
            stem if uses[stem] == 1 else inside: self.transcript(file)
            for file, (inside, stem) in names.items()
        }

    def has_tiers(self, file: Path) -> bool:
        return file in self._exported or has_tiers(file)

    def names_of(self, file: Path) -> Iterator[str]:
        """The ids that it may be named after: a/talk.mp4.en.vtt gives a/talk, and then talk."""
        inside = file.relative_to(self.path) if file != self.path else Path(file.name)
        stems = [inside.with_suffix("")]
        if file.suffix.lower() in subtitles.FORMATS and _LANGUAGE.fullmatch(stems[0].suffix):
            stems.append(stems[0].with_suffix(""))
        for stem in stems:
            yield from (without_media_suffix(clean(one)) for one in (stem.as_posix(), stem.name))

    def of(
        self, signer_of: Mapping[str, str | None], videos: Mapping[str, Path]
    ) -> dict[str, Path]:
        """Each recording's file, by its id or its video's name. talk.eaf also serves talk_NAME."""
        by_name = defaultdict(list)
        for file in self.readable:
            for name in dict.fromkeys(self.names_of(file)):
                by_name[name].append(file)
        found = {}
        for name, signer in signer_of.items():
            stem = without_media_suffix(name)
            names = [stem, *([clean(videos[name].stem)] if name in videos else [])]
            while stem := stem.rpartition("_")[0]:
                # talk_2 is no person in talk, if talk is a recording too.
                if stem not in signer_of or signer_key(name[len(stem) + 1 :]) == signer_key(signer):
                    names.append(stem)
            if files := next((by_name[one] for one in names if one in by_name), None):
                found[name] = self._one_of(files, name)
        for name in sorted(signer_of.keys() - found.keys()):
            if hint := respelling(name, by_name):
                raise SigndetError(f"{self.path}: no file is named {name!r}. {hint}Rename it.")
        if not found:
            raise SigndetError(
                f"{self.path}: no file is named after a recording ({some(signer_of, 3)}); it has "
                f"{some((file.name for file in self.files), 3) or 'none'}. For the recording talk "
                f"or talk_NAME, call the file talk with one of {some(self._suffixes)}. A table of "
                "several recordings needs a column 'recording', or --recording-column."
            )
        self._note_unused(found.values())
        return found

    def _one_of(self, files: list[Path], name: str) -> Path:
        """Subtitles and exports often lie beside an ELAN file, which then counts."""
        elan = [file for file in files if file.suffix.lower() == ".eaf"]
        if len(elan or files) > 1:
            raise SigndetError(f"{some(elan or files)} are all named after {name}. Keep one.")
        if len(files) > 1:
            self.with_rivals.add(elan[0])
        return (elan or files)[0]

    def _note_unused(self, used: Iterable[Path]) -> None:
        if unused := sorted(set(self.files) - set(used)):
            names = some((file.relative_to(self.path).as_posix() for file in unused), 50)
            self.notes.append(f"{len(unused)} file(s) in {self.path} are not used: {names}.")
            log.warning(self.notes[-1])


def _cues(path: Path) -> Tier:
    """A cue such as [Music] is not signing, but [signing] is."""
    cues = subtitles.read_cues(path)
    kept = [cue for cue in cues if cue.has_words or "sign" in cue.plain.casefold()]
    if not kept and b"-->" in path.read_bytes().replace(b"\0", b""):
        raise SigndetError(
            f"{path}: no cue has words. If the cues mark signing, write 'signing' into each. If "
            "nothing was found, delete them."
        )
    notes = tuple(Annotation(cue.start, cue.end, cue.plain.strip("[]()*.")) for cue in kept)
    return Tier("cues", "", notes, "", "")
