"""`signdet audit`, and `signdet.audit_table` in Python."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from signdet.commands.options import parser_for
from signdet.core.errors import SigndetError, some
from signdet.splits.audit import Audit, audit
from signdet.system.files import File
from signdet.system.memory import without_collecting
from signdet.tables.recording_table import RecordingTable, TableOptions, values_outside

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


@without_collecting()
def audit_table(
    table: File | None = None,
    *,
    label_column: str | None = None,
    prediction_column: str | None = None,
    plot: File | None = None,
    force: bool = False,
    **options: Unpack[TableOptions],
) -> TableAudit:
    """Show how the partitions of anybody's split share signers.

    TABLE has the columns recording, signer and split, and for hours either seconds or start and
    end. With --train, --dev and --test, each partition comes from a table or a list of ids instead.

    Args:
        table (TABLE): CSV, JSON or .stm
        label_column (COLUMN): name the labels of dev and test that train lacks
        prediction_column (COLUMN): with --label-column, the accuracy on seen and unseen signers
        plot (FILE): draw a Venn diagram of the signers, as .pdf, .svg or .png
        force: replace a plot that was edited, or drawn from another table

    The other options are those of `signdet.tables.recording_table.TableOptions`.
    """
    source = RecordingTable(
        table,
        options,
        needs_split=True,
        label_column=label_column,
        prediction_column=prediction_column,
    )
    if source.names.prediction and not source.names.label:
        raise SigndetError("--prediction-column needs the true labels. Add --label-column.")
    if len(set(source.partitions) - {None}) < 2:
        raise SigndetError(
            f"{source.origin}: has fewer than two partitions, so there is nothing to compare. "
            "Fill in train, dev and test."
        )
    found = TableAudit(**vars(audit(source.items, source.in_seconds)))
    if source.names.label:
        found = replace(found, missing_labels=_missing_labels(source))
    if source.names.prediction:
        from signdet.tables.recognition import recognition  # it loads scipy

        found = replace(found, recognition=recognition(source))
    if plot is not None:
        from signdet.report.plots import kind_of, render, venn  # it loads matplotlib

        path = Path(plot)
        picture = render(venn(found, "Signers in each partition"), kind_of(path))
        source.outputs("plot", path, force).write({path: lambda file: file.write_bytes(picture)})
    return found


def _missing_labels(source: RecordingTable) -> dict[str, list[str]]:
    labels: dict[str | None, set[str]] = {name: set() for name in source.partitions}
    if "train" not in labels:
        raise SigndetError(f"{source.origin}: has no train to compare the labels with. Add it.")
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
