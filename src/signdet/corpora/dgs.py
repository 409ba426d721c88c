"""The Public DGS Corpus: conversations of two signers, each filmed from the front.

The root holds `eaf/<id>.eaf`, `openpose/<id>_openpose.json.gz` and, optionally,
`videos/<id>/<id>_1a1.mp4` and `split/{train,dev,test}.txt`. Each side is one recording.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from signdet.corpora.base import Catalogue, Corpus, Entry, Provenance
from signdet.errors import SigndetError, require_between, some
from signdet.formats.columns import PARTITIONS, read_list
from signdet.formats.elan import read_eaf, signing_spans
from signdet.formats.media import Media
from signdet.formats.openpose import OpenPoseFrames
from signdet.formats.openpose_archive import read_cameras
from signdet.formats.poses import Poses
from signdet.formats.video import Video
from signdet.limits import MAX_FPS
from signdet.memo import Memo
from signdet.recordings import LeftOut

_CAMERAS = {"A": "a1", "B": "b1"}
_TIERS = {
    "translations": ("Deutsche_Übersetzung_{side}",),
    "glosses": ("Lexem_Gebärde_r_{side}", "Lexem_Gebärde_l_{side}"),
}
_AT_25_FPS = {"1177918", "1432043"}
_KNOWN_BAD = {"1289910", "1245887", "1289868", "1246064", "1584617"}  # public loaders skip them
_ARCHIVE_SUFFIX = "_openpose.json.gz"


@lru_cache(maxsize=1)
def _both_cameras(path: Path, changed: int) -> dict[str, OpenPoseFrames]:
    """The two sides are prepared one after the other, and share one pass over the archive."""
    return read_cameras(path, _CAMERAS.values())


@dataclass(frozen=True)
class DgsCamera:
    path: Path
    camera: str
    fps: float

    def open(self) -> Poses:
        cameras = _both_cameras(self.path, self.path.stat().st_ctime_ns)
        if self.camera not in cameras:
            raise SigndetError(f"{self.path}: has no camera {self.camera}. Download it again.")
        own = len(cameras[self.camera])
        shortest = min(len(frames) for frames in cameras.values())
        # Both cameras filmed the same time, so twice the frames are twice the rate.
        doubled = self.fps == 25 and abs(own - 2 * shortest) <= 0.02 * own
        return cameras[self.camera].signer(50 if doubled else self.fps)


@dataclass(frozen=True, kw_only=True)
class DgsCorpus(Corpus):
    layout = "eaf/<id>.eaf is missing; `signdet download dgs` fetches it"
    index = "the official lists"

    labels: str = "translations"
    fps: Mapping[str, float] = field(default_factory=dict)  # by document, where ours is wrong

    def __post_init__(self) -> None:
        if self.labels not in _TIERS:
            raise SigndetError(f"dataset.labels is {self.labels!r}. Give translations or glosses.")
        for document, rate in self.fps.items():
            require_between(f"dataset.fps.{document}", rate, 1, MAX_FPS)

    def label_settings(self) -> dict[str, Any]:
        return {"labels": self.labels}

    def has_sources(self) -> bool:
        return any(self.folder.glob("eaf/[!.]*.eaf"))

    def scan(self, memo: Memo) -> Catalogue:
        paths = {path.stem: path for path in sorted(self.folder.glob("eaf/[!.]*.eaf"))}
        documents, faults = {}, []
        for name, path in paths.items():
            try:
                documents[name] = memo.about(path, "dgs", partial(_summarise, path))
            except SigndetError as error:
                faults += [LeftOut(side, str(error)) for side in _sides(name)]
        archives = self.folder.glob(f"openpose/[!.]*{_ARCHIVE_SUFFIX}")
        orphans = sorted({path.name.removesuffix(_ARCHIVE_SUFFIX) for path in archives} - {*paths})
        left_out = [LeftOut(side, "no transcript") for name in orphans for side in _sides(name)]

        partners, partitions = _partners(documents.values()), self._official_lists()
        entries = []
        for name, document in documents.items():
            for side, recording in zip(_CAMERAS, _sides(name), strict=True):
                if self._is_labelled(document, side):
                    entries.append(self._entry(paths[name], document, side, partners, partitions))
                else:
                    reason = f"unlabelled: the transcript has no {self.labels}"
                    left_out.append(LeftOut(recording, reason, document["end"]))
        provenance = Provenance("PARTICIPANT in the transcripts")
        return Catalogue(provenance, entries, left_out, faults, expected=partitions)

    def _is_labelled(self, document: Mapping[str, Any], side: str) -> bool:
        """A side without the chosen tier is listening, unless the other kind shows it signing."""
        own = document[side]
        signs_unlabelled = own[self.labels] is None and any(own[source] for source in _TIERS)
        return any(document[one][self.labels] for one in _CAMERAS) and not signs_unlabelled

    def _entry(
        self,
        path: Path,
        document: Mapping[str, Any],
        side: str,
        partners: Mapping[str, str],
        partitions: Mapping[str, str],
    ) -> Entry:
        own, other = document[side], document["B" if side == "A" else "A"]
        name = f"{path.stem}_1{_CAMERAS[side]}"
        rates = {str(key): rate for key, rate in self.fps.items()}
        fps = rates.get(path.stem, 25 if path.stem in _AT_25_FPS else 50)
        media = Media(
            DgsCamera(
                self.folder / "openpose" / f"{path.stem}{_ARCHIVE_SUFFIX}", _CAMERAS[side], fps
            ),
            Video(self.folder / "videos" / path.stem / f"{name}.mp4"),
        )
        return Entry(
            name,
            own["signer"] or partners.get(other["signer"]),
            signing_spans(own[self.labels] or (), own["offset"]),
            media,
            origin=str(path),
            labels_origin=str(path),
            partition=partitions.get(name),
            transcript_end=document["end"] + own["offset"],
            known_bad=path.stem in _KNOWN_BAD,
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


def _sides(document: str) -> list[str]:
    return [f"{document}_1{camera}" for camera in _CAMERAS.values()]


def _summarise(path: Path) -> dict[str, Any]:
    transcript = read_eaf(path)
    summary: dict[str, Any] = {"end": transcript.end}
    for side, camera in _CAMERAS.items():
        own = {name: tier for name, tier in transcript.tiers.items() if name.endswith(f"_{side}")}
        people = {tier.participant.casefold() for tier in own.values()} - {""}
        if len(people) > 1:
            raise SigndetError(
                f"{path}: the tiers of side {side} name {some(sorted(people))}. Give them one "
                "PARTICIPANT."
            )
        summary[side] = {
            "signer": people.pop() if people else None,
            "offset": transcript.offset_of(f"{path.stem}_1{camera}"),
        }
        for source, patterns in _TIERS.items():
            tiers = [own[name] for p in patterns if (name := p.format(side=side)) in own]
            stretches = [stretch for tier in tiers for stretch in tier.stretches]
            summary[side][source] = stretches if tiers else None
    return summary


def _partners(documents: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """People were recorded in fixed pairs, which names a listener who has no tiers."""
    seen_with: dict[str, set[str]] = defaultdict(set)
    for document in documents:
        one, other = (document[side]["signer"] for side in _CAMERAS)
        if one and other:
            seen_with[one].add(other)
            seen_with[other].add(one)
    return {person: others.pop() for person, others in seen_with.items() if len(others) == 1}
