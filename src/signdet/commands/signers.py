"""`signdet signers`: who is in which recording."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Interval

from signdet.commands.options import parser_for
from signdet.core.errors import SigndetError, some
from signdet.core.text import columns, percent
from signdet.core.validation import Count, check_arguments
from signdet.system.files import File, optional_path
from signdet.system.outputs import Origin, Outputs, real_place

if TYPE_CHECKING:
    from signdet.signers.clustering import Signers, SweepRow

_CALLS_SHOWN = 20
_SMALLER_GALLERIES = (1, 5)  # of the paper's Table 5


def find_signers(
    source: File,
    *,
    out: File | None = None,
    sheet: File | None = None,
    method: Literal["auto", "dbscan"] = "auto",
    gallery: Count | None = None,
    detector: Literal["hog", "cnn"] = "hog",
    eps: Annotated[float, Interval(ge=0.001, le=2)] | None = None,
    min_samples: Count | None = None,
    truth: File | None = None,
    sweep: bool = False,
    cache: File | None = None,
    workers: Count | None = None,
    force: bool = False,
) -> "Signers":
    """Find out from faces who is in which recording, and write a `recording,signer` table.

    Correct the table in a spreadsheet, and give it to dataset.signers.

    Args:
        source (INPUT): a folder of videos at any depth, a folder with a folder of images for each
            recording, or a recordings.csv
        out (FILE.csv): the table; the command needs it
        sheet (FILE.html): a page of each signer's faces
        method: auto needs no tuning, and dbscan is the paper's; default: auto
        gallery: pictures from each video; default 8, or 20 for dbscan and --sweep
        detector: the face detector; default hog, and the paper's is cnn
        eps: for dbscan; default 0.36
        min_samples: for dbscan; default 5
        truth (FILE.csv): known signers to score against
        sweep: also compute the paper's Tables 5 and 6
        cache (DIR): where the faces are kept; default: your user cache
        workers: default: all cores
        force: replace a table or a sheet that was edited, or made from another input
    """
    from signdet.formats.columns import read_signers
    from signdet.signers.clustering import identify, sweep_dbscan
    from signdet.signers.faces import find_sources, read_galleries

    settings = {"method": method, "gallery": gallery, "detector": detector, "workers": workers}
    check_arguments(find_signers, {**settings, "eps": eps, "min_samples": min_samples})
    if eps is not None and method != "dbscan":
        raise SigndetError("--eps belongs to --method dbscan. Add that, or leave --eps out.")
    if min_samples is not None and method != "dbscan" and not sweep:
        raise SigndetError("--min-samples belongs to --method dbscan or --sweep. Add one of them.")
    gallery = (20 if method == "dbscan" or sweep else 8) if gallery is None else gallery
    eps = 0.36 if eps is None else eps
    min_samples = 5 if min_samples is None else min_samples

    sources = find_sources(Path(source))
    present = {name: one for name, one in sources.items() if one is not None}
    table, page = optional_path(out), optional_path(sheet)
    inputs = [Path(source), optional_path(truth), *(one.path for one in present.values())]
    outputs = Outputs(
        "signers", force, [table, page], inputs, origin=Origin(real_place(Path(source)))
    )
    outputs.check(table, page)
    known = read_signers(Path(truth), sources) if truth else None

    galleries = read_galleries(present, gallery, detector, optional_path(cache), workers)
    found = identify(list(sources), galleries, known, method, eps, min_samples)
    writers = {table: found.fill_table, page: found.fill_sheet}
    outputs.write({path: write for path, write in writers.items() if path})
    sizes = [*(size for size in _SMALLER_GALLERIES if known and size < gallery), gallery]
    tables = {size: sweep_dbscan(galleries, known, size, min_samples) for size in sizes if sweep}
    return replace(found, sweep=tables, origin=outputs.origin)


def main(arguments: Sequence[str]) -> int:
    parser = parser_for("signers", find_signers)
    options = vars(parser.parse_args(arguments))
    if "out" not in options:
        parser.error("the following arguments are required: --out")
    found = find_signers(**options)
    print(_describe(found))
    if found.sweep:
        print(f"\n{_describe_sweep(found.sweep, scored=found.agreement is not None)}")
    print(f"Table: {options['out']}")
    return int(any(gallery.error for gallery in found.galleries.values()))


def _describe(found: "Signers") -> str:
    signers = list(found.signer_of.values())
    cut = "" if found.threshold is None else f" (distance threshold {found.threshold:g})"
    lines = [
        f"{len(set(signers) - {None})} signer(s) in {len(signers)} recording(s), "
        f"{signers.count(None)} of them unknown{cut}"
    ]
    for remark in dict.fromkeys(found.remarks.values()):
        names = [name for name, text in found.remarks.items() if text == remark]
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


def _describe_sweep(tables: "Mapping[int, Sequence[SweepRow]]", scored: bool) -> str:
    gallery = max(tables)
    table_6 = f"Table 6: DBSCAN by epsilon, with {gallery} gallery images\n" + columns(
        ("epsilon", "signers", "videos in garbage class", "accuracy %"),
        [(f"{r.eps:.2f}", r.signers, r.garbage, percent(r.accuracy)) for r in tables[gallery]],
    )
    if not scored:
        return f"{table_6}\n\nTable 5 and the accuracies need --truth."
    peaks = {size: max(rows, key=lambda row: row.accuracy or 0) for size, rows in tables.items()}
    table_5 = "Table 5: DBSCAN by gallery size\n" + columns(
        ("gallery images", "peak accuracy %", "epsilon"),
        [(size, percent(row.accuracy), f"{row.eps:.2f}") for size, row in peaks.items()],
    )
    caveat = "A peak is chosen on the recordings that score it, and so is optimistic."
    return f"{table_5}\n{caveat}\n\n{table_6}"
