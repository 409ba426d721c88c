"""Several corpora as one. Each is prepared as if it were alone, so their features are shared."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import (
    ROUNDING,
    LeftOut,
    Recording,
    Span,
    announce_left_out,
    flatten,
    same_footage,
)
from signdet.core.validation import check_arguments
from signdet.corpora.base import Provenance
from signdet.corpora.custom import CustomCorpus
from signdet.formats.signer_ids import one_spelling, signer_key
from signdet.preparation.prepare import Preparation, refuse_mixed_rows
from signdet.preparation.prepared import PreparedCorpus
from signdet.preparation.store import FeatureStore
from signdet.system.parts import Part


@dataclass(frozen=True)
class Member:
    name: str
    corpus: Part
    columns: Mapping[str, str] = field(default_factory=dict)  # for the recordings that lack them
    label: Literal["signing", "speaking", "other"] | None = None  # of all labelled time
    train_only: bool = False

    def recording(self, one: Recording, name: str, signer: str | None) -> Recording:
        if self.label:
            spans = [Span(start, end, self.label) for start, end in one.labelled()]
            unlabelled = [span for span in one.spans if span.label == "unlabelled"]
            one = replace(one, spans=flatten([*spans, *unlabelled]))
        columns = {**self.columns, **one.columns, "corpus": self.name}
        if self.train_only:
            columns["train_only"] = "true"
        return replace(one, id=name, signer=signer, columns=columns)


@dataclass(frozen=True, kw_only=True)
class SeveralCorpora(CustomCorpus):
    """`dataset=several`. Its settings of a custom corpus are the defaults of its members."""

    corpora: list[str | dict[str, Any]]
    same_signers: bool | None = None

    def members(self) -> list[Member]:
        if self.signers or self.exclude or not self.corpora:
            raise SigndetError(
                "List the corpora, each with its own `signers` and `exclude` if it needs them, as "
                "in 'dataset.corpora=[first,{root:second,exclude:[a]}]'."
            )
        members = [self._member(entry) for entry in self.corpora]
        names = [member.name for member in members]
        if len(set(names)) < len(names):
            raise SigndetError(
                f"Two of the corpora {some(names)} have the same name. Give one another, as in "
                "{root:DIR,name:NAME}."
            )
        return members

    def _member(self, entry: str | dict[str, Any]) -> Member:
        own: dict[str, Any] = dict(entry) if isinstance(entry, dict) else {"root": entry}
        if "root" not in own:
            raise SigndetError(f"dataset.corpora has {entry}, which lacks `root`, its folder.")
        for key in ("root", "signers"):
            if own.get(key) is not None:
                own[key] = str(self.folder / Path(str(own[key])).expanduser())
        about: dict[str, Any] = {
            key: own.pop(key) for key in ("name", "columns", "label", "train_only") if key in own
        }
        check_arguments(Member, about, "dataset.corpora")
        about.setdefault("name", Path(own["root"]).resolve().name)
        defaults: dict[str, Any] = {"skip_bad": self.skip_bad}
        if "_target_" not in own:
            defaults |= {"_target_": "CustomCorpus", "without_labels": self.without_labels}
            if own.keys().isdisjoint(["complete", "partial"]):  # the two exclude each other
                defaults |= {"complete": self.complete, "partial": self.partial}
        return Member(corpus=Part.of(defaults | own, "dataset.corpora"), **about)


@dataclass(frozen=True)
class JointPreparation(Preparation):
    corpus: SeveralCorpora

    def _of(self, member: Member) -> Preparation:
        kind = member.corpus.target.removesuffix("Corpus").lower()  # as in dataset=custom
        corpus = member.corpus.build()
        return Preparation(kind, corpus, self.extractor, self.features, self.data_dir, self.workers)

    def stored_features(self) -> list[dict[str, Any]]:
        return [one for own in self.corpus.members() for one in self._of(own).stored_features()]

    def run_shard(self, shard: int, shards: int) -> PreparedCorpus | None:
        if (shard, shards) == (0, 1):
            return self.run()
        done = [self._of(own).run_shard(shard, shards) for own in self.corpus.members()]
        return self.run() if all(done) else None

    def run(self) -> PreparedCorpus:
        members = self.corpus.members()
        corpora = {member.name: self._of(member).run() for member in members}
        signers = _joint_signers(corpora, self.corpus.same_signers)
        uses = Counter(one.id for corpus in corpora.values() for one in corpus.recordings)
        recordings, paths, headers = [], {}, {}
        for member, corpus in zip(members, corpora.values(), strict=True):
            for one in corpus.recordings:
                name = f"{member.name}/{one.id}" if uses[one.id] > 1 else one.id
                recordings.append(member.recording(one, name, signers[member.name, one.signer]))
                paths[name] = corpus.store.paths[one.id]
                headers[name] = corpus.store.headers[one.id]
        refuse_mixed_rows(headers)
        copies = _copies(recordings)
        announce_left_out(list(copies.values()))
        kept = tuple(one for one in recordings if one.id not in copies)
        left_out = [item for corpus in corpora.values() for item in corpus.left_out]
        return replace(
            corpora[members[0].name],
            recordings=kept,
            store=FeatureStore(paths, {one.id: headers[one.id] for one in kept}),
            provenance=_joint_provenance([corpus.provenance for corpus in corpora.values()]),
            left_out=(*left_out, *copies.values()),
        )


def own_id(name: str, recording: Recording) -> str:
    """A recording's id or signer without the corpus's name, which a mix may have put before it."""
    return name.removeprefix(f"{recording.columns.get('corpus', '')}/")


def _joint_signers(
    corpora: Mapping[str, PreparedCorpus], same: bool | None
) -> dict[tuple[str, str | None], str | None]:
    """The new id for each corpus and signer.

    Taking two people for one would count unseen signers as seen, and taking one for two would
    leak. So the user must say what a repeated id means.
    """
    listed = [(name, one.signer) for name, corpus in corpora.items() for one in corpus.recordings]
    if same:
        spelling = one_spelling(signer for _, signer in listed)
        return {(name, signer): spelling[signer] for name, signer in listed}
    joint = {(name, signer): signer for name, signer in listed}
    uses = Counter(key for _, key in {(name, signer_key(signer)) for name, signer in listed})
    repeated = [(name, signer) for name, signer in joint if signer and uses[signer_key(signer)] > 1]
    if repeated and same is None:
        raise SigndetError(
            f"The corpora {some(dict.fromkeys(name for name, _ in repeated))} share the signer ids "
            f"{some(dict.fromkeys(signer for _, signer in repeated), 3)}. Add dataset.same_signers="
            "true if these are the same people, or false if they are not. If only some are, give a "
            "corpus other ids with its own `signers` table."
        )
    return joint | {(name, signer): f"{name}/{signer}" for name, signer in repeated}


def _copies(recordings: Sequence[Recording]) -> dict[str, LeftOut]:
    """The recordings whose footage an earlier corpus has too."""
    shown = {one.id: list(one.shows) for one in recordings}
    whole = {footage.content for own in shown.values() for footage in own if not footage.shared}
    namesakes: dict[tuple[str, str], Recording] = {}
    for one in recordings:
        # Where one corpus takes a video of several people whole, it may show any of them.
        shown[one.id] += [replace(f, shared=False) for f in one.footage if f.content in whole]
        if one.signer:  # converting a file changes its hash, but not its id, signer and length
            other = namesakes.setdefault((own_id(one.id, one), one.signer), one)
            if abs(one.duration - other.duration) < ROUNDING:
                shown[one.id] += other.shows
    by_id, copies = {one.id: one for one in recordings}, {}
    for name, first in same_footage(shown).items():
        one, other = by_id[name], by_id[first]
        if None not in (one.signer, other.signer) and one.signer != other.signer:
            raise SigndetError(
                f"{first} of {other.columns['corpus']} and {name} of {one.columns['corpus']} show "
                f"the same footage, under the signers {other.signer} and {one.signer}. Give that "
                "person one id in both corpora, and add dataset.same_signers=true; or give each "
                "person a crop."
            )
        if one.columns["corpus"] != other.columns["corpus"]:
            reason = f"{other.columns['corpus']} has the same footage"
            copies[name] = LeftOut(name, reason, one.duration)
    return copies


def _joint_provenance(parts: Sequence[Provenance]) -> Provenance:
    """Whatever limits the claims about one corpus limits those about all."""
    return Provenance(
        ", ".join(dict.fromkeys(part.signer_source for part in parts)),
        "video" if any(part.unit == "video" for part in parts) else "signer",
        any(part.synthetic for part in parts),
        tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )
