"""Find who is in which recording, and write the table and the page of faces."""

from functools import partial
from pathlib import Path
from typing import Any

from signdet.report.faces import write_sheet
from signdet.signers.find import CACHE, Signers, find_signers
from signdet.signers.sources import find_sources
from signdet.system.older_outputs import older_files
from signdet.system.outputs import Outputs, Writer


def write_signers(
    source: Path,
    out: Path,
    sheet: Path | None = None,
    truth: Path | None = None,
    cache: Path | None = None,
    force: bool = False,
    **settings: Any,
) -> Signers:
    """`settings` are those of `find_signers`."""
    inputs = [source, truth, *(own.path for own in find_sources(source).values() if own)]
    outputs = Outputs("signers", force, [out, sheet], inputs, older_files("faces", sheet))
    outputs.check(out, sheet)
    found = find_signers(source, truth=truth, cache=cache or out.parent / CACHE, **settings)
    writers: dict[Path, Writer] = {out: found.write}
    if sheet:
        writers[sheet] = partial(write_sheet, found=found)
    outputs.write(writers)
    return found
