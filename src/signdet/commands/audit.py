"""`signdet audit`, and `signdet.audit_table` in Python."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signdet.commands.options import parser_for
from signdet.core.errors import SigndetError, some
from signdet.splits.audit import Audit, Item, audit
from signdet.system.files import File
from signdet.tables.recording_table import (
    Reading,
    RecordingTable,
    named_columns,
    partition_files,
    values_outside,
)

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
            unknown = self.unknown["train"].recordings
            if unknown and seen < tested:
                lines.append(
                    f"test_unseen is not certain: its {unit}s may be in the {unknown} "
                    f"recording(s) of train whose {unit} is unknown."
                )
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
    label_column: str | None = None,
    prediction_column: str | None = None,
    plot: File | None = None,
    train: File | None = None,
    dev: File | None = None,
    test: File | None = None,
    together: Sequence[str] = (),
    signers: File | None = None,
    signer_pattern: str | None = None,
    no_header: bool = False,
    recording_column: str | None = None,
    signer_column: str | None = None,
    split_column: str | None = None,
    seconds_column: str | None = None,
    start_column: str | None = None,
    end_column: str | None = None,
    force: bool = False,
    lists: Mapping[str, File] | None = None,
    columns: Mapping[str, str] | None = None,
) -> TableAudit:
    """Show how the partitions of anybody's split share signers.

    TABLE has the columns recording, signer and split, and for hours either seconds or start and
    end. With --train, --dev and --test, each partition comes from a table or a list of ids instead.

    Args:
        table (TABLE): CSV or JSON
        label_column (COLUMN): name the labels of dev and test that train lacks
        prediction_column (COLUMN): with --label-column, the accuracy on seen and unseen signers
        plot (FILE): draw a Venn diagram of the signers, as .pdf, .svg or .png
        train (FILE): the table or the list of ids of train
        dev (FILE): the same for dev
        test (FILE): the same for test
        together (COLUMN): rows with one value here belong in one partition; may be repeated
        signers (FILE.csv): take the signer ids from this table
        signer_pattern (REGEX): take the signer from the recording's id: it is the first group
        no_header: the first row is data, though it looks like names
        recording_column (COLUMN): the name or the number of your column for `recording`
        signer_column (COLUMN): the same for `signer`
        split_column (COLUMN): the same for `split`
        seconds_column (COLUMN): the same for `seconds`
        start_column (COLUMN): the same for `start`
        end_column (COLUMN): the same for `end`
        force: replace a plot that was edited, or drawn from another table

    In Python, the files may also be given as `lists={"train": ...}`, and the columns as
    `columns={"signer": ...}`.
    """
    named = named_columns(
        columns,
        recording=recording_column,
        signer=signer_column,
        split=split_column,
        seconds=seconds_column,
        start=start_column,
        end=end_column,
        label=label_column,
        prediction=prediction_column,
    )
    if "prediction" in named and "label" not in named:
        raise SigndetError("--prediction-column needs the true labels. Add --label-column.")
    files = partition_files(lists, train=train, dev=dev, test=test)
    reading = Reading(named, signers, signer_pattern, no_header, together)
    source = RecordingTable(table, files, reading, needs_split=True)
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
    if plot is not None:
        _draw(found, source, Path(plot), force)
    return found


def _draw(found: Audit, source: RecordingTable, path: Path, force: bool) -> None:
    from signdet.report.plots import kind_of, render, venn  # it loads matplotlib

    picture = render(venn(found, "Signers in each partition"), kind_of(path))
    source.outputs("plot", path, force).write({path: lambda file: file.write_bytes(picture)})


def _items(source: RecordingTable) -> list[Item]:
    signer_of, footage = source.signer_of, source.footage
    rows = zip(source.rows, source.recordings, source.partitions, source.stretches, strict=True)
    tied_by = source.together_values
    return [
        Item(name, signer_of[name], partition, stretch, tied_by(row), footage.get(name, ()))
        for row, name, partition, stretch in rows
        if partition
    ]


def _missing_labels(source: RecordingTable) -> dict[str, list[str]]:
    labels: dict[str | None, set[str]] = {name: set() for name in source.partitions}
    for row, partition in zip(source.rows, source.partitions, strict=True):
        labels[partition].add(row[source.names.label])
    return {
        name: values_outside(labels[name], labels["train"])
        for name in ("dev", "test")
        if any(labels.get(name, ()))
    }


def main(arguments: Sequence[str]) -> int:
    parser = parser_for("audit", audit_table)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument(
        "--strict", action="store_true", help="fail on overlap, or if it cannot tell"
    )
    options = vars(parser.parse_intermixed_args(arguments))
    as_json, strict = options.pop("json"), options.pop("strict")

    found = audit_table(**options)
    text = f"{found.describe()}\n{found.verdict}"
    print(json.dumps(found.to_json(), indent=2) if as_json else text)
    if strict and (found.leaks or found.undecided):
        print(f"error: {found.verdict}", file=sys.stderr)
        return 1
    return 0
