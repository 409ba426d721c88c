"""What the report says about a study's data: its partitions, its ids and what was left out."""

from collections import defaultdict

from signdet.analysis.conditions import Condition
from signdet.analysis.studies import Study
from signdet.core.text import hours_text, percent
from signdet.report.table import ONE_CLASS, Row, Score, Table


def statistics_table(study: Study) -> Table:
    """The size of each partition, in each condition's first run."""
    rows: list[Row] = []
    for condition in study.conditions:
        result = condition.result
        for partition, size in result.statistics.partitions.items():
            share = size.signing_share
            if partition in ("test_seen", "test_unseen"):
                if partition not in result.partitions:
                    continue
                share = result.partitions[partition].signing_share
            rows.append(
                {
                    "condition": condition.name_of_first,
                    "partition": partition,
                    ONE_CLASS: {0.0: "no signing", 1.0: "only signing", None: ""}.get(share, ""),
                    "recordings": str(size.recordings),
                    f"{result.unit}s": Score(str(size.signers), result.caveats.get(partition, ())),
                    "hours": hours_text(size.hours),
                    "signing %": percent(share),
                }
            )
    return Table.of("statistics", "Corpus statistics", rows, 2, corpus_notes(study))


def corpus_notes(study: Study) -> list[str]:
    """Where the signer ids come from, and what time is unattributed, unscored or left out."""
    result = study.result
    notes = [f"Source of the {result.unit} ids: {result.signer_source}.", *result.notes]
    notes += study.time_notes
    if result.unit == "video":
        notes.append("Each video stands for a signer, so a person may be in several partitions.")
    names_by_loss = defaultdict(list)
    for condition in study.conditions:
        unknown = sum(size.hours or 0 for size in condition.result.statistics.unknown.values())
        if unknown:
            notes.append(f"{condition.name}: {hours_text(unknown)} hours have no known signer.")
        names_by_loss[_loss(condition)].append(condition.name)
    for loss, names in names_by_loss.items():
        where = f" of {'; '.join(names)}" if len(names_by_loss) > 1 else ""
        notes.append(f"Left out{where}: {loss}.")
    return notes


def _loss(condition: Condition) -> str:
    items = condition.result.left_out
    untimed = sum(item.seconds is None for item in items)
    more = f" and {untimed} of unknown length" if untimed else ""
    return f"{len(items)} recording(s), {hours_text(condition.result.hours_left_out)} hours{more}"


def left_out_table(study: Study) -> Table:
    items = {(i.recording, i.reason) for c in study.conditions for i in c.result.left_out}
    rows = ({"recording": recording, "reason": reason} for recording, reason in sorted(items))
    return Table.of("left_out", "Recordings left out", rows, 2)
