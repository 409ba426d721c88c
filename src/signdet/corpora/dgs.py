"""The Public DGS Corpus: conversations of two signers, each filmed from the front.

The root holds `eaf/<id>.eaf`, `openpose/<id>_openpose.json.gz` and, optionally,
`videos/<id>/<id>_1a1.mp4` and `split/{train,dev,test}.txt`. Each side is one recording.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal

from signdet.core.errors import NotRecorded, SigndetError, some
from signdet.core.recordings import LeftOut
from signdet.core.timeline import union
from signdet.core.validation import FrameRate
from signdet.corpora.base import Catalogue, Corpus, Entry, Fault, Media, Provenance
from signdet.formats.columns import PARTITIONS, read_list
from signdet.formats.elan import in_media_time, read_eaf
from signdet.formats.labels import Labels, spans_of
from signdet.formats.video import Video
from signdet.poses.base import Poses
from signdet.poses.openpose import OpenPoseFrames, read_cameras
from signdet.system.cache import FileCache
from signdet.system.files import Stamp, read_json, stamp_of

CAMERAS = {"A": "a1", "B": "b1"}
ARCHIVE_SUFFIX = "_openpose.json.gz"
USUAL_FPS, _HALF_FPS = 50, 25
_SAID_TO_BE_AT_HALF = {"1177918", "1432043"}  # other loaders read these documents at 25 fps


@dataclass(frozen=True)
class DgsCamera:
    path: Path
    camera: str
    fps: float
    transcript_end: float | None = field(default=None, compare=False)  # may show that fps is 25

    def open(self) -> Poses:
        cameras = filmed_cameras(self.path)
        if self.camera not in cameras:
            raise NotRecorded(f"{self.path}: has no camera {self.camera}.")
        lengths = [len(frames) for frames in cameras.values()]
        own = cameras[self.camera]
        return own.signer(self._rate(len(own), min(lengths), max(lengths)))

    def _rate(self, frames: int, fewest: int, most: int) -> float:
        # Both cameras filmed the same time, so twice the frames are twice the rate.
        if self.fps in (USUAL_FPS, _HALF_FPS) and _about(most, 2 * fewest):
            return USUAL_FPS if frames == most else _HALF_FPS
        if self.transcript_end is None or not _about(most, fewest):
            return self.fps
        # Too few frames for the transcript mean half the rate, or poses that were cut short. So
        # the length at half the rate must fit closely.
        said = self.path.name.removesuffix(ARCHIVE_SUFFIX) in _SAID_TO_BE_AT_HALF
        longest = 1.5 if said else 1.1
        fits = 0.98 <= frames / _HALF_FPS / self.transcript_end <= longest
        return _HALF_FPS if fits else self.fps


def _about(frames: int, other: int) -> bool:
    return math.isclose(frames, other, rel_tol=0.02, abs_tol=1)


def filmed_cameras(archive: Path) -> dict[str, OpenPoseFrames]:
    return _read(archive, stamp_of(archive.stat()))


@lru_cache(maxsize=1)
def _read(archive: Path, stamp: Stamp) -> dict[str, OpenPoseFrames]:
    """The two sides are prepared one after the other, and share one pass over the archive."""
    cameras = read_cameras(archive, CAMERAS.values())
    filmed = {name: frames for name, frames in cameras.items() if len(frames)}
    if not filmed:
        raise SigndetError(f"{archive}: has neither camera a1 nor b1. Download it again.")
    return filmed


_TIERS = {
    "translations": ("Deutsche_Übersetzung_{side}",),
    "glosses": ("Lexem_Gebärde_r_{side}", "Lexem_Gebärde_l_{side}"),
}
_NEVER_FILMED = {  # the corpus's index has no video of these sides
    "1429709-16344227-16451821_1b1",
    *("1984189_1a1", "1984202_1a1", "1984210_1a1", "1984213_1a1", "1431488_1a1", "1431490_1a1"),
    "1431486-12361845-12371628_1a1",
    "1431642-17445220-17471818_1a1",
    "1210156-17573900-18041027_1a1",
}
_KNOWN_BAD = {"1289910", "1245887", "1289868", "1246064", "1584617"}  # public loaders skip them
_UNLISTED_SIDES = {"1248400_1b1", "1184756_1a1"}  # the official lists have only their partners
RELEASE_FILE = "release.json"


@dataclass(frozen=True, kw_only=True)
class DgsCorpus(Corpus):
    layout = "eaf/<id>.eaf is missing; `signdet download dgs` fetches it"
    index = "the official lists"

    labels: Literal["translations", "glosses"]
    fps: Mapping[str | int, FrameRate] = field(default_factory=dict)  # overrides, by document

    def label_settings(self) -> dict[str, Any]:
        return {"labels": self.labels}

    def has_sources(self) -> bool:
        return any(self.folder.glob("eaf/[!.]*.eaf"))

    def scan(self, cache: FileCache) -> Catalogue:
        paths = {path.stem: path for path in sorted(self.folder.glob("eaf/[!.]*.eaf"))}
        documents = {}
        left_out: list[LeftOut] = []
        for name, path in paths.items():
            try:
                documents[name] = cache.about(path, "dgs", partial(_summarise, path))
            except SigndetError as error:
                kind = LeftOut if name in _KNOWN_BAD else Fault
                left_out += [kind(side, str(error)) for side in _sides(name)]
        archives = self.folder.glob(f"openpose/[!.]*{ARCHIVE_SUFFIX}")
        orphans = sorted({path.name.removesuffix(ARCHIVE_SUFFIX) for path in archives} - {*paths})
        left_out += [LeftOut(side, "no transcript") for name in orphans for side in _sides(name)]

        partners, partitions = _partners(documents.values()), self._official_lists()
        entries = []
        for name, document in documents.items():
            for side, recording in zip(CAMERAS, _sides(name), strict=True):
                if not self._was_filmed(name, side, cache):
                    left_out.append(LeftOut(recording, "this side was never filmed"))
                elif self._is_labelled(document, side):
                    entries.append(self._entry(paths[name], document, side, partners, partitions))
                else:
                    reason = f"unlabelled: the transcript has no {self.labels}"
                    left_out.append(LeftOut(recording, reason, document["end"]))
        provenance = Provenance("PARTICIPANT in the transcripts")
        release = release_in(self.folder)
        remarks = [f"This is Release {release} of the Public DGS Corpus."] if release else []
        return Catalogue(provenance, entries, left_out, partitions, remarks)

    def _archive(self, name: str) -> Path:
        return self.folder / "openpose" / f"{name}{ARCHIVE_SUFFIX}"

    def _video(self, name: str, side: str) -> Path:
        return self.folder / "videos" / name / f"{_recording(name, side)}.mp4"

    def _was_filmed(self, name: str, side: str, cache: FileCache) -> bool:
        """If only the other side has a video, the pose archive tells whether this had a camera."""
        if _recording(name, side) in _NEVER_FILMED:
            return False
        if self._video(name, side).exists() or not self._video(name, _other(side)).exists():
            return True
        archive = self._archive(name)
        try:
            filmed = cache.about(archive, "cameras", lambda: list(filmed_cameras(archive)))
        except (SigndetError, OSError):  # whatever needs the archive reports that
            return True
        return CAMERAS[side] in filmed

    def _is_labelled(self, document: Mapping[str, Any], side: str) -> bool:
        """A side without the chosen labels is listening, unless other tiers show that it signs."""
        own = document[side]
        signs_unlabelled = not own[self.labels] and any(own[source] for source in _TIERS)
        return any(document[one][self.labels] for one in CAMERAS) and not signs_unlabelled

    def _entry(
        self,
        path: Path,
        document: Mapping[str, Any],
        side: str,
        partners: Mapping[str, str],
        partitions: Mapping[str, str],
    ) -> Entry:
        own, other = document[side], document[_other(side)]
        name, end = _recording(path.stem, side), document["end"] + own["offset"]
        archive, rates = self._archive(path.stem), {str(key): n for key, n in self.fps.items()}
        if path.stem in rates:
            camera = DgsCamera(archive, CAMERAS[side], rates[path.stem])
        else:
            camera = DgsCamera(archive, CAMERAS[side], USUAL_FPS, end)
        spans = in_media_time(spans_of(union(own[self.labels]), "signing"), own["offset"])
        return Entry(
            name,
            own["signer"] or partners.get(other["signer"]),
            Labels(spans, str(path), rest="other"),  # the corpus is annotated in full
            Media(camera, Video(self._video(path.stem, side))),
            origin=str(path),
            partition=partitions.get(name),
            transcript_end=end,
            known_bad=path.stem in _KNOWN_BAD or name in _UNLISTED_SIDES,
        )

    def _official_lists(self) -> dict[str, str]:
        lists = {partition: self.folder / "split" / f"{partition}.txt" for partition in PARTITIONS}
        if not any(path.exists() for path in lists.values()):
            return {}
        partitions: dict[str, str] = {}
        for partition, path in lists.items():
            for name in read_list(path):
                if partitions.setdefault(name, partition) != partition:
                    raise SigndetError(
                        f"{path}: lists {name}, as does {lists[partitions[name]].name}. "
                        "Download the lists again."
                    )
        return partitions


def release_in(folder: Path) -> str | None:
    path = folder / RELEASE_FILE
    return read_json(path).get("release") if path.exists() else None


def _recording(document: str, side: str) -> str:
    return f"{document}_1{CAMERAS[side]}"


def _sides(document: str) -> list[str]:
    return [_recording(document, side) for side in CAMERAS]


def _other(side: str) -> str:
    return "B" if side == "A" else "A"


def _summarise(path: Path) -> dict[str, Any]:
    """A transcript's end, and each side's signer, offset and stretches, in a form to cache."""
    transcript = read_eaf(path)
    summary: dict[str, Any] = {"end": transcript.end}
    for side in CAMERAS:
        own = {name: tier for name, tier in transcript.tiers.items() if name.endswith(f"_{side}")}
        people = {tier.participant.casefold() for tier in own.values()} - {""}
        if len(people) > 1:
            raise SigndetError(
                f"{path}: the tiers of side {side} name {some(sorted(people))}. Give them one "
                "PARTICIPANT."
            )
        summary[side] = {
            "signer": people.pop() if people else None,
            "offset": transcript.offset_of(_recording(path.stem, side)),
        }
        for source, patterns in _TIERS.items():
            tiers = [own[name] for p in patterns if (name := p.format(side=side)) in own]
            summary[side][source] = [stretch for tier in tiers for stretch in tier.stretches]
    return summary


def _partners(documents: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Each signer's partner. Pairs were fixed, so this names a listener who has no tiers."""
    seen_with: dict[str, set[str]] = defaultdict(set)
    for document in documents:
        one, other = (document[side]["signer"] for side in CAMERAS)
        if one and other:
            seen_with[one].add(other)
            seen_with[other].add(one)
    return {person: others.pop() for person, others in seen_with.items() if len(others) == 1}
