"""Signer ids as people and their software write them.

Two ids for one person would leak, while one id for two people only costs balance. So ids that may
be the same are the same, and an id that may mean "missing" is unknown. These rules suit signers
only: among labels, NONE is a word and 07 is not 7.
"""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

from signdet.core.errors import SigndetError

log = logging.getLogger(__name__)

# What people, R, pandas, SQL and Excel write for a missing value. -1 is a clustering's noise label.
_UNKNOWN = re.compile(
    r"[-?._\u2013\u2014\u2212]*|-1|unk(nown)?|n\.?a\.?|#?n/a|<na>|-?nan|none|null|missing"
    r"|\\n|#(value|ref|name|null|num|div/0|nv)[!?]?|\((unknown|blank|null)\)"
)
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*|,0+)?|\.\d+)(e[-+]?\d{1,2})?")
_BETWEEN_NAMES = re.compile(r"[,;+&|]| and ")


@lru_cache(maxsize=2**16)
def signer_key(signer: str | None) -> str | None:
    """The same for all spellings of one id, such as 7, 7.0 and 07; None for an unknown signer."""
    text = " ".join(unicodedata.normalize("NFKC", signer or "").casefold().split())
    text = "".join(filter(str.isprintable, text)).strip().removesuffix(".")
    text = plain_number(text) or re.sub(r"(?<!\d)0+(?=\d)", "", text)
    return None if _UNKNOWN.fullmatch(text) else text


def plain_number(text: str) -> str | None:
    """7 for 7.0 and 07; None for what is no number."""
    if not _NUMBER.fullmatch(text):
        return None
    text = f"{Decimal(text.replace(',', '.')):f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def one_spelling(signers: Iterable[str | None]) -> dict[str | None, str | None]:
    """For each id, the one spelling that stands for that person; None where it is unknown."""
    first: dict[str | None, str | None] = {None: None}
    spelling: dict[str | None, str | None] = {None: None}
    for signer in sorted({signer for signer in signers if signer is not None}):
        spelling[signer] = first.setdefault(signer_key(signer), signer)
        if spelling[signer] not in (None, signer):
            log.info("Signers %r and %r count as one person.", spelling[signer], signer)
    return spelling


def refuse_several_in_a_cell(cells: Iterable[str], origin: object) -> None:
    """`anna+ben` would count as a third person, which would hide both from the leak check."""

    def parts(cell: str, separator: re.Pattern[str] | str) -> list[str]:
        keys = (signer_key(part.strip("[](){}'\" ")) for part in re.split(separator, cell))
        return [key for key in keys if key is not None]

    cell_of = {key: cell for cell in sorted(set(cells)) if (key := signer_key(cell)) is not None}
    mentions = Counter(part for key in cell_of for part in set(parts(key, _BETWEEN_NAMES)))
    for key, cell in cell_of.items():
        listed, words = parts(key, _BETWEEN_NAMES), parts(key, r"[ /]")
        lists_a_known_name = len(listed) > 1 and any(mentions[part] > 1 for part in listed)
        # Spaces and slashes also occur in one name, so they count only between known names.
        joins_known_names = len(words) > 1 and all(part in cell_of for part in words)
        if lists_a_known_name or joins_known_names:
            raise SigndetError(
                f"{origin}: the signer {cell!r} looks like several people who are named in other "
                "rows too. Give each person a recording of their own; or, if this is one person, "
                "an id without separators."
            )
