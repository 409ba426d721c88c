"""Sign language detection that shows how much of a score is signer leakage."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from signdet.errors import SigndetError
    from signdet.inference.detector import load
    from signdet.signers.find import find_signers
    from signdet.splits.audit_table import audit_table
    from signdet.splits.split_table import split_table

__version__ = "0.3.0"
__all__ = ["SigndetError", "audit_table", "find_signers", "load", "split_table"]

_HOMES = {
    "SigndetError": "signdet.errors",
    "audit_table": "signdet.splits.audit_table",
    "find_signers": "signdet.signers.find",
    "load": "signdet.inference.detector",
    "split_table": "signdet.splits.split_table",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that nobody pays for torch who does not need it."""
    if name not in _HOMES:
        raise AttributeError(f"module 'signdet' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
