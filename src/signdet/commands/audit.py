"""Show how the partitions of anybody's split share signers.

TABLE has the columns recording, signer and split, and for hours either seconds or start and end.
With --train, --dev and --test, each partition comes from a table or a list of ids instead.
"""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signdet.commands.older_options import add_table_options, table_arguments
from signdet.commands.options import command_parser
from signdet.core.errors import SigndetError, some
from signdet.splits.audit import Audit, Item, audit
from signdet.system.files import File
from signdet.tables.labels import labels_outside
from signdet.tables.recording_table import Reading, RecordingTable, named_columns

if TYPE_CHECKING:
    from signdet.tables.recognition import Recognition


@dataclass(frozen=True)
class TableAudit(Audit):
    missing_labels: Mapping[str, Sequence[str]] | None = None  # of dev and test, not in train
    recognition: "Recognition | None" = None

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in super().to_json().items() if value is not None}

    def describe(self, unit: str = "signer") -> str:
        lines = [super().describe(unit)]
        if "test_seen" in self.partitions and self.partitions["test"].signers:
            seen, tested = (self.partitions[name].signers for name in ("test_seen", "test"))
            lines.append(f"{seen} of {tested} test {unit}s are in train.")
        for name, labels in (self.missing_labels or {}).items():
            lines.append(
                f"Train lacks {len(labels)} label(s) of {name}: {some(labels, 20)}"
                if labels
                else f"Train has every label of {name}."
            )
        if self.recognition:
            lines += ["", self.recognition.describe(), ""]
        return "\n".join(lines)


def audit_table(
    table: File | None = None,
    *,
    lists: Mapping[str, File] | None = None,
    signers: File | None = None,
    signer_pattern: str | None = None,
    label_column: str | None = None,
    prediction_column: str | None = None,
    together: Sequence[str] = (),
    no_header: bool = False,
    columns: Mapping[str, str] | None = None,
) -> TableAudit:
    """How the partitions of a split share signers.

    The partitions come from the table's `split` column, or from `lists`, which maps train, dev and
    test to a table or a list of ids each. `signers` is a table that gives or replaces the signer
    ids, and `signer_pattern` a regular expression whose first group finds them in the recordings'
    ids. `label_column` adds the labels that train lacks, and `prediction_column` the accuracy on
    seen and unseen signers. `together` names further columns whose values must stay in one
    partition. `columns` maps our column names to the table's, or to their numbers. `no_header`
    says that the first row is data.
    """
    named = named_columns(columns, label=label_column, prediction=prediction_column)
    if "prediction" in named and "label" not in named:
        raise SigndetError("--prediction-column needs the true labels. Add --label-column.")
    reading = Reading(named, signers, signer_pattern, no_header, together)
    source = RecordingTable(table, lists, reading, needs_split=True)
    present = set(source.partitions) - {None}
    if len(present) < 2:
        raise SigndetError(
            f"{source.origin}: has fewer than two partitions, so there is nothing to compare. "
            "Fill in train, dev and test."
        )
    if "label" in named and "train" not in present:
        raise SigndetError(f"{source.origin}: has no train to compare the labels with. Add it.")
    found = TableAudit(**vars(audit(_items(source), source.in_seconds)))
    if "label" in named:
        found = replace(found, missing_labels=_missing_labels(source))
    if "prediction" in named:
        from signdet.tables.recognition import recognition  # it loads scipy

        found = replace(found, recognition=recognition(source))
    return found


def _items(source: RecordingTable) -> list[Item]:
    signer_of, footage = source.signer_of, source.footage
    rows = zip(source.rows, source.recordings, source.partitions, source.stretches, strict=True)
    return [
        Item(name, signer_of[name], partition, stretch, source.groups(row), footage.get(name, ()))
        for row, name, partition, stretch in rows
        if partition
    ]


def _missing_labels(source: RecordingTable) -> dict[str, list[str]]:
    labels: dict[str | None, set[str]] = {name: set() for name in source.partitions}
    for row, partition in zip(source.rows, source.partitions, strict=True):
        labels[partition].add(row[source.names.label])
    return {
        name: labels_outside(labels[name], labels["train"])
        for name in ("dev", "test")
        if any(labels.get(name, ()))
    }


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("audit", __doc__)
    add_table_options(parser)
    parser.add_argument("--label-column", metavar="COLUMN", help="name the labels that train lacks")
    parser.add_argument(
        "--prediction-column",
        metavar="COLUMN",
        help="with --label-column: the accuracy on seen and unseen signers",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument(
        "--strict", action="store_true", help="fail on overlap, or if it cannot tell"
    )
    parser.add_argument(
        "--plot", metavar="FILE", type=Path, help="a Venn diagram: .pdf, .svg or .png"
    )
    parser.add_argument("--force", action="store_true", help="replace a plot that is not ours")
    options = parser.parse_args(arguments)

    audit = audit_table(**table_arguments(options), prediction_column=options.prediction_column)
    if options.plot:
        from signdet.report.plots import save, venn

        save(venn(audit, "Signers in each partition"), options.plot, options.force)
    text = f"{audit.describe()}\n{audit.verdict}"
    print(json.dumps(audit.to_json(), indent=2) if options.json else text)
    if options.strict and (audit.leaks or audit.undecided):
        print(f"error: {audit.verdict}", file=sys.stderr)
        return 1
    return 0
