"""ELAN tiers as the labels or as the predictions that `signdet score` compares."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import SIGNING, UNLABELLED, Recording, fit_spans
from signdet.core.timeline import frames_in
from signdet.corpora.elan_labels import TierReading, tiers_of
from signdet.evaluation.predictions import SEGMENT_FPS
from signdet.evaluation.scores import OnDemand, Scores
from signdet.formats.elan import Tier, Transcript, read_eaf
from signdet.formats.elan_writing import is_corrected
from signdet.formats.labels import Labels
from signdet.formats.signer_ids import signer_key

Owners = dict[tuple[Path, str], tuple[str, str]]  # by file and tier: its recording and its role


def is_elan(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".eaf"


def _as_scores(found: Recording) -> Scores:
    codes = found.frame_labels(SEGMENT_FPS, *frames_in(0, found.duration, SEGMENT_FPS))
    probabilities = (codes == SIGNING).astype("float32")
    probabilities[codes == UNLABELLED] = float("nan")
    return Scores(SEGMENT_FPS, probabilities)


@dataclass(frozen=True)
class ElanSource:
    """One file or a folder of them. talk.eaf holds the recordings `talk` and `talk_NAME`."""

    path: Path
    pattern: str | None  # of the tiers; None takes those that signdet predicted
    role: str  # label or prediction
    complete: bool  # whether time after the last annotation is not signing
    values: str = ""
    longest_gap: float = 0.0

    def labels(self, signer_of: Mapping[str, str | None], owners: Owners) -> dict[str, Labels]:
        """`owners` gathers the tiers that are used, so that none serves twice."""
        found = {}
        for name, file in self._files(signer_of).items():
            transcript, signer = read_eaf(file), signer_key(signer_of[name]) or ""
            tiers = self._tiers(transcript)
            reading = TierReading(
                transcript, tiers, self.complete, self.values, "--values", self.longest_gap
            )
            own = tiers_of(signer, reading)
            for tier in own:
                self._claim(owners, file, tier, name)
            if reading.has_labels(own) or self.role == "prediction":
                spans = reading.spans(own, transcript.offset_of(name, file.stem))
                found[name] = Labels(spans, str(file))
        return found

    def scores(self, recordings: Mapping[str, Recording], owners: Owners) -> OnDemand:
        makers = {}
        for name, own in self.labels({n: r.signer for n, r in recordings.items()}, owners).items():
            duration = recordings[name].duration
            found = Recording(name, None, duration, fit_spans(own.spans, duration, own.origin))
            makers[name] = partial(_as_scores, found)
        return OnDemand(makers)

    def _files(self, names: Mapping[str, object]) -> dict[str, Path]:
        paths = sorted(self.path.rglob("[!.]*")) if self.path.is_dir() else [self.path]
        by_stem: dict[str, Path] = {}
        for path in (path for path in paths if path.suffix.lower() == ".eaf"):
            if (other := by_stem.setdefault(path.stem, path)) != path:
                raise SigndetError(f"{other} and {path} have one name. Rename one.")
        found = {}
        for name in names:
            stem = name
            while stem and stem not in by_stem:
                stem = stem.rpartition("_")[0]
            if stem:
                found[name] = by_stem[stem]
        if not found:
            raise SigndetError(
                f"{self.path}: no ELAN file is named after a recording of the table "
                f"({some(names, 3)}). For talk.eaf, call the recording talk or talk_NAME."
            )
        return found

    def _tiers(self, transcript: Transcript) -> list[Tier]:
        tiers = transcript.matching(self.pattern) if self.pattern else []
        if not self.pattern and self.role == "prediction":
            # A corrected tier would credit the detector with a person's work.
            tiers = [t for t in transcript.tiers.values() if t.is_predicted and not is_corrected(t)]
        if not tiers:
            raise SigndetError(
                f"{transcript.path}: it is not clear which tiers hold the {self.role}s. Give "
                f"--{self.role}-tier one of {some(transcript.tiers, 40)}, or a pattern."
            )
        return tiers

    def _claim(self, owners: Owners, file: Path, tier: Tier, recording: str) -> None:
        own = recording, self.role
        if (other := owners.setdefault((file.resolve(), tier.name), own)) != own:
            raise SigndetError(
                f"{file}: the tier {tier.name!r} would be the {other[1]}s of {other[0]} and the "
                f"{self.role}s of {recording}. Choose fewer tiers, or set its PARTICIPANT in ELAN."
            )
