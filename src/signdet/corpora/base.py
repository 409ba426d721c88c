"""What an importer hands on, and the settings that all corpora share."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import LeftOut, Span
from signdet.corpora.media import Media
from signdet.formats.tables import clean
from signdet.system.file_cache import FileCache


@dataclass(frozen=True)
class Entry:
    """A recording before its files were read, which alone tell its duration."""

    id: str
    signer: str | None
    spans: tuple[Span, ...]
    media: Media
    origin: str  # the row or file that lists it
    labels_origin: str
    partition: str | None = None
    transcript_end: float | None = None  # if given, the duration must fit it
    known_bad: bool = False  # left out without stopping the run, should it fail


@dataclass(frozen=True)
class Provenance:
    """What every output says about where its numbers come from."""

    signer_source: str
    unit: str = "signer"  # "video" where each video stands for a signer
    synthetic: bool = False
    notes: tuple[str, ...] = ()


@dataclass
class Catalogue:
    provenance: Provenance
    entries: list[Entry] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)  # as expected, such as the unlabelled
    faults: list[LeftOut] = field(default_factory=list)  # these stop a run unless `skip_bad`
    expected: Collection[str] = ()  # the ids of the whole published corpus, where they are known
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Corpus(ABC):
    layout: ClassVar[str] = ""  # what the root must hold, for a message
    index: ClassVar[str] = ""  # what lists the whole corpus, for a note

    root: str | None = None
    signers: str | None = None  # a `recording,signer` table that replaces the corpus's own ids
    exclude: Sequence[object] | str | float = ()  # `excluded` explains why a number will not do
    skip_bad: bool = False

    @abstractmethod
    def scan(self, cache: FileCache) -> Catalogue:
        """List the recordings with their labels, without reading poses or pictures."""

    def identity(self) -> dict[str, Any]:
        """What tells this corpus from others in `data_dir`."""
        return {"root": str(self.folder.resolve())}

    def label_settings(self) -> dict[str, Any]:
        """Settings that change the labels but not the features."""
        return {}

    def has_sources(self) -> bool:
        return self.folder.is_dir()

    @property
    def excluded(self) -> list[str]:
        names = self.exclude if isinstance(self.exclude, list | tuple) else [self.exclude]
        if numbers := [name for name in names if not isinstance(name, str)]:
            raise SigndetError(
                f"dataset.exclude has {some(numbers)}, which is no text: YAML reads an id such as "
                "1_2 or 2.10 as a number. Put each id in quotes."
            )
        return sorted({clean(str(name)) for name in names})

    @property
    def folder(self) -> Path:
        if self.root is None:
            raise SigndetError(
                "dataset.root is not set. Add dataset.root=DIR, the corpus's folder."
            )
        return Path(str(self.root)).expanduser()
