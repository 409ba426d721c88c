"""`signdet audit`: the audit of a table or of lists."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from signdet.core.errors import SigndetError
from signdet.formats.columns import PARTITIONS, partition_of, read_list, respelling
from signdet.formats.tables import Row, column_key
from signdet.splits.any_table import Columns, RecordingTable
from signdet.splits.audit import Audit, Item, audit
from signdet.system.files import File

log = logging.getLogger(__name__)


def audit_table(
    table: File | None = None,
    *,
    lists: Mapping[str, File] | None = None,
    signers: File | None = None,
    together: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
) -> Audit:
    """How the partitions of a split share signers.

    The partitions come from the table's `split` column, or from `lists`, which maps train, dev and
    test to files of one id a line. `signers` is a table that gives or replaces the signer ids.
    `together` names further columns whose values must stay in one partition. `columns` maps our
    column names to the table's.
    """
    names, together = Columns(**(columns or {})), [column_key(column) for column in together]
    if lists and not lists.keys() <= set(PARTITIONS):
        raise SigndetError(f"The lists are named {', '.join(lists)}. Name them train, dev or test.")
    if table is None and signers is None:
        if not lists or len(lists) < 2 or together:
            raise SigndetError("Give a table, or lists (--train, --dev, --test) with --signers.")
        listed = ((name, part) for part, path in lists.items() for name in read_list(Path(path)))
        return audit(Item(name, None, part, None) for name, part in listed)
    if table is None:  # the signer table is all there is to say who and how long
        table, signers = signers, None
    source = RecordingTable(
        Path(table or ""),
        names,
        Path(signers) if signers else None,
        also=together if lists else [names.split, *together],
    )

    def item(row: Row, partition: str) -> Item:
        name, groups = row[names.recording], source.groups(row, together)
        footage = source.footage.get(name, ())
        return Item(name, source.signer_of[name], partition, source.stretch(row), groups, footage)

    if lists:
        items = _listed(lists, source, item)
    else:
        items = [item(row, p) for row in source.rows if (p := partition_of(row, names.split))]
        if len(items) < len(source.rows):
            log.warning("%d row(s) are in no partition.", len(source.rows) - len(items))
    if len({item.partition for item in items}) < 2:
        raise SigndetError(
            f"{table}: has fewer than two partitions, so there is nothing to compare. "
            "Fill in train, dev and test."
        )
    return audit(items)


def _listed(
    lists: Mapping[str, File], source: RecordingTable, item: Callable[[Row, str], Item]
) -> list[Item]:
    rows: dict[str, list[Row]] = {}
    for row in source.rows:
        rows.setdefault(row[source.names.recording], []).append(row)
    items = []
    for partition, path in lists.items():
        listed = read_list(Path(path))
        if not any(name in rows for name in listed):
            hint = respelling(listed[0], rows) if listed else ""
            raise SigndetError(
                f"{path}: names no recording of {source.table.path}. {hint}Write one id a line."
            )
        for name in listed:
            own = [item(row, partition) for row in rows.get(name, ())]
            items += own or [Item(name, None, partition, None)]
    return items
