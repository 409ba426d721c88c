"""Find out from faces who is in which recording, and write a `recording,signer` table.

INPUT is a folder of videos at any depth, a folder with one folder of images for each recording,
or a recordings.csv. Correct the table in a spreadsheet, and give it to dataset.signers.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signdet.commands.options import command_parser
from signdet.core.errors import SigndetError, some
from signdet.core.text import percent
from signdet.report.faces import write_sheet
from signdet.signers.find import CACHE, Signers, find_signers
from signdet.signers.sources import find_sources
from signdet.system.outputs import Outputs, Writer

if TYPE_CHECKING:
    from signdet.signers.find import Signers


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
    outputs = Outputs("signers", force, [out, sheet], inputs)
    outputs.check(out, sheet)
    found = find_signers(source, truth=truth, cache=cache or out.parent / CACHE, **settings)
    writers: dict[Path, Writer] = {out: found.write}
    if sheet:
        writers[sheet] = partial(write_sheet, found=found)
    outputs.write(writers)
    return found


_CALLS_SHOWN = 20


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("signers", __doc__)
    add = parser.add_argument
    add("source", metavar="INPUT", type=Path)
    add("--out", metavar="FILE.csv", type=Path, required=True)
    add("--method", choices=["auto", "dbscan"], default="auto", help="dbscan is the paper's")
    add("--gallery", type=int, help="pictures from each video; default 8, or 20 for dbscan")
    add("--detector", choices=["hog", "cnn"], default="hog", help="the paper's is cnn")
    add("--eps", type=float, help="for dbscan; default 0.36")
    add("--min-samples", type=int, help="for dbscan; default 5")
    add("--truth", metavar="FILE.csv", type=Path, help="known signers to score against")
    add("--sweep", action="store_true", help="print the paper's Tables 5 and 6")
    add("--sheet", metavar="FILE.html", type=Path, help="a page of each signer's faces")
    add("--cache", metavar="DIR", type=Path, help="default: .signdet-faces beside the table")
    add("--workers", type=int, help="default: all cores")
    add("--force", action="store_true", help="replace a table or a sheet that was edited")
    options = parser.parse_args(arguments)
    if options.eps is not None and options.method != "dbscan":
        raise SigndetError("--eps belongs to --method dbscan. Add that, or leave --eps out.")
    if options.min_samples is not None and options.method != "dbscan" and not options.sweep:
        raise SigndetError("--min-samples belongs to --method dbscan or --sweep. Add one of them.")

    from signdet.signers.find import GALLERIES, MIN_SAMPLES, sweep

    given = {name: value for name, value in vars(options).items() if value is not None}
    if given.pop("sweep"):
        given.setdefault("gallery", GALLERIES["dbscan"])
    found = write_signers(**given)
    print(_describe(found))
    if options.sweep:
        print(f"\n{sweep(found, given['gallery'], given.get('min_samples', MIN_SAMPLES))}")
    print(f"Table: {options.out}")
    return int(any(gallery.error for gallery in found.galleries.values()))


def _describe(found: "Signers") -> str:
    signers = list(found.signer_of.values())
    cut = "" if found.threshold is None else f" (distance threshold {found.threshold:g})"
    lines = [
        f"{len(set(signers) - {None})} signer(s) in {len(signers)} recording(s), "
        f"{signers.count(None)} of them unknown{cut}"
    ]
    for remark in dict.fromkeys(found.remarks.values()):
        names = [name for name, own in found.remarks.items() if own == remark]
        unknown = ", so the signer is unknown" if found.signer_of[names[0]] is None else ""
        lines.append(f"{some(names, 50)}: {remark.rstrip('.')}{unknown}")
    for first, second, distance, merged in found.close_calls[:_CALLS_SHOWN]:
        sides = " and ".join(f"{name} ({found.signer_of[name]})" for name in (first, second))
        lines.append(
            f"Close call at {distance:.2f}, {'joined' if merged else 'kept apart'}: {sides}"
        )
    if len(found.close_calls) > _CALLS_SHOWN:
        lines.append(f"{len(found.close_calls) - _CALLS_SHOWN} more close calls; see --sheet.")
    if score := found.agreement:
        lines.append(
            f"{score.right} of {score.people} signers right ({percent(score.accuracy)} %); "
            f"pairwise precision {percent(score.precision)} %, recall {percent(score.recall)} %"
        )
    return "\n".join(lines)
