"""What a user's table calls our columns, and what to tell them when one is missing."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

from signdet.core.errors import SigndetError, some
from signdet.formats.json_table import JsonTable
from signdet.formats.tables import Table, column_key

# Only for the example in a message: no column is ever taken on a guess.
_USUAL = {
    "recording": r"(video|clip|sample|sentence|file|recording)?[ _]?(id|name|file)|video|key",
    "signer": r"(signer|speaker|participant|user|subject|person|performer)([ _.]?(id|name|code))?",
    "split": r"partition|subset|set|phase",
    "label": r"gloss|label|class|sign|word",
    "prediction": r"pred.*",
}


@dataclass(frozen=True)
class Columns:
    recording: str = "recording"
    signer: str = "signer"
    split: str = "split"
    seconds: str = "seconds"
    start: str = "start"
    end: str = "end"
    label: str = ""  # these two are read only if they are named
    prediction: str = ""

    @classmethod
    def of(cls, given: Mapping[str, str]) -> "Columns":
        ours = [field.name for field in fields(cls)]
        if strangers := given.keys() - set(ours):
            raise SigndetError(f"columns has {some(sorted(strangers))}. Name any of {some(ours)}.")
        return cls(**{role: column_key(str(name)) for role, name in given.items()})


def missing_columns(table: Table, missing: Sequence[tuple[str, str]]) -> SigndetError:
    """`missing` has the role and the name of each column that was looked for."""
    names = some(repr(name) for _, name in missing)
    first = next(iter(table), None)
    if table.has_header:
        found = f"It has {some((repr(name) for name in table.header if name), 30) or 'none'}."
    else:
        cells = (f"{n} ({cell[:40]!r})" for n, cell in enumerate(first.cells if first else (), 1))
        found = f"It has no header, so its columns go by number: {some(cells, 30)}."
    options = " ".join(_option(table, role) for role, _ in missing)
    remedy = f"Name yours with {options}"
    roles = dict(missing)
    if "signer" in roles:
        remedy += ". If the signer is part of the id, give for example --signer-pattern '^(.+?)_'"
    if "split" in roles:
        remedy += ". If each partition has a file, give them as --train, --dev and --test"
    if table.has_header and not isinstance(table, JsonTable) and "NAME" in options:
        remedy += ". If its first row is no header, add --no-header"
    return SigndetError(f"{table.path}: has no column {names}. {found} {remedy}.")


def _option(table: Table, role: str) -> str:
    usual = [key for key in table.columns if re.fullmatch(_USUAL.get(role, role), key)]
    usual.sort(key=lambda key: not key.endswith("id"))
    example = shlex.quote(usual[0]) if usual else "NAME" if table.has_header else "NUMBER"
    return (
        f"--{role} {example}" if role in ("together", "stratify") else f"--{role}-column {example}"
    )


def refuse_two_signer_columns(table: Table) -> None:
    """Where `signer` has a `signer_id` beside it, either may be the person."""
    for other in (key for key in table.columns if re.fullmatch(r"signer[ _.-]?id", key)):
        pairs = {(row["signer"], row[other]) for row in table if row[other]}
        if not len(pairs) == len(dict(pairs)) == len({second for _, second in pairs}):
            raise SigndetError(
                f"{table.path}: the columns 'signer' and {other!r} divide the rows among different "
                f"people. Say which is right: --signer-column {shlex.quote(other)}, or "
                "--signer-column signer."
            )
