"""Whether recordings fit their labels and each other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from signdet.core.errors import SigndetError, some
from signdet.core.footage import Footage, same_footage
from signdet.core.recordings import LeftOut, Recording
from signdet.corpora.base import Catalogue, Corpus, Entry
from signdet.formats.labels import unannotated_question
from signdet.formats.signer_ids import signer_key
from signdet.preparation.extraction import Target
from signdet.preparation.store import Header

_TRANSCRIPT_OVERHANG = 1.0  # seconds that a transcript may run past a side's last frame
_MISSING_END = 0.02  # the share of a transcript that the poses may lack
_UNANNOTATED_TAIL = 120.0  # seconds past a transcript's end, or half its length if that is more


def checked_recording(target: Target, header: Header) -> Recording:
    """The entry as a recording, now that its features tell how long it lasts."""
    entry, duration = target.entry, header.duration
    end = entry.transcript_end
    if end is not None and not (
        end - _TRANSCRIPT_OVERHANG <= duration <= end + max(_UNANNOTATED_TAIL, end / 2)
    ):
        raise SigndetError(
            f"{target.source_path}: {entry.id} lasts {duration:.1f} s at {header.fps:g} fps, which "
            f"does not fit its transcript of {end:.1f} s. If the rate is wrong, set "
            "+dataset.fps.DOCUMENT=RATE; otherwise leave the recording out with dataset.exclude."
        )
    labels = entry.labels
    # Annotations run to the video's last frame, and the poses may lack the last few.
    if end is not None and duration >= (1 - _MISSING_END) * end:
        clipped = tuple(replace(span, end=min(span.end, duration)) for span in labels.spans)
        labels = replace(labels, spans=clipped)
    spans = labels.fitted(duration)
    return Recording(entry.id, entry.signer, duration, spans, entry.partition, target.source)


def refuse_unannotated(
    recordings: Sequence[Recording], catalogue: Catalogue, corpus: Corpus
) -> None:
    """Stop until the user has said what the long stretches without an annotation are."""
    # A recording that is in doubt from start to end has been left out by now.
    durations = {item.recording: item.seconds for item in catalogue.left_out if item.seconds}
    durations |= {recording.id: recording.duration for recording in recordings}
    used = durations.keys() - corpus.excluded
    in_doubt = {e.id: e.labels.in_doubt(durations[e.id]) for e in catalogue.entries if e.id in used}
    if question := unannotated_question(in_doubt, corpus.option):
        raise SigndetError(f"{corpus.root}: {question} The features that were computed are kept.")


def refuse_mixed_skeletons(headers: Mapping[str, Header]) -> None:
    examples = {header.points: name for name, header in headers.items()}
    if len(examples) > 1:
        kinds = some(f"{name} has {len(points)} points" for points, name in examples.items())
        raise SigndetError(
            f"The recordings have different skeletons ({kinds}), which one model cannot share. "
            "Set features.points=common or features.points=hands."
        )


def refuse_mixed_widths(headers: Mapping[str, Header]) -> None:
    examples = {header.width: name for name, header in headers.items()}
    if len(examples) > 1:
        kinds = some(f"{name} has {width}" for width, name in examples.items())
        raise SigndetError(
            f"The recordings have different numbers of values a frame ({kinds}). Give all the "
            "same kind of features, as frames x values."
        )


def refuse_faults(faults: Sequence[LeftOut], entries: Sequence[Entry]) -> None:
    expected = {entry.id for entry in entries if entry.known_bad}
    stopping = sorted({fault.recording: fault.reason for fault in faults}.items())
    stopping = [(name, reason) for name, reason in stopping if name not in expected]
    if stopping:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in stopping[:10])
        more = f"\n  and {len(stopping) - 10} more" if len(stopping) > 10 else ""
        raise SigndetError(
            f"{len(stopping)} recording(s) cannot be used:{reasons}{more}\nThe work on the "
            "others is kept. Mend these, or add dataset.skip_bad=true to go on without them."
        )


def _copies(
    entries: Sequence[Entry], footage: Mapping[str, Sequence[Footage]]
) -> Iterator[tuple[Entry, Entry]]:
    """Each entry whose footage an earlier one has too, with that earlier one."""
    by_id = {entry.id: entry for entry in entries}
    for name, first in same_footage({name: footage[name] for name in by_id}).items():
        if name != first:
            yield by_id[name], by_id[first]


def repeated_videos(
    entries: Sequence[Entry], footage: Mapping[str, Sequence[Footage]]
) -> list[LeftOut]:
    """The copies to leave out where each video counts as a signer: a copy would be another."""
    pairs = _copies(entries, footage)
    return [LeftOut(copy.id, f"the same footage as {first.id}") for copy, first in pairs]


def refuse_two_signers_in_one_footage(
    entries: Sequence[Entry],
    footage: Mapping[str, Sequence[Footage]],
    signer_of: Mapping[str, str | None],
) -> None:
    """That is one person under two ids, or two people who would get the same features."""
    for copy, first in _copies(entries, footage):
        if signer_key(signer_of[copy.id]) != signer_key(signer_of[first.id]):
            raise SigndetError(
                f"{copy.origin}: {copy.id} and {first.id} are different signers in the same "
                "picture: their files hold the same footage. Give each a crop, such as left or "
                "right; or, if it is one person, give both one signer or leave one out."
            )
