"""Fetch a trained detector as a run folder, or a public corpus for dataset.root.

For a corpus it shows the terms and the size first. Run it again to go on where it stopped.
"""

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from signdet.commands.options import command_parser
from signdet.config.overrides import command_line
from signdet.core.errors import SigndetError


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("download", __doc__)
    add = parser.add_argument
    add("what", choices=["detector", "dgs", "siw"])
    add("folder", metavar="DIR", type=Path)
    add("--file", type=Path, help="for the detector: a copy of model.h5, in place of a download")
    add("--limit", metavar="N", type=int, help="only the first N documents or videos")
    add("--videos", action="store_true", help="for DGS: the videos too, for faces or VGG")
    add("--accept-terms", action="store_true", help="accept the terms without being asked")
    add("--base-url", metavar="URL", help="a mirror of the corpus's site, or of model.h5's folder")
    add("--lists-url", metavar="URL", help="for DGS: a mirror of the official lists")
    options = parser.parse_args(arguments)
    if options.what == "detector":
        return _detector(options, arguments)
    if options.file:
        raise SigndetError("--file is for the detector. Leave it out.")
    if options.limit is not None and options.limit < 1:
        raise SigndetError(f"--limit is {options.limit}. Give a whole number of at least 1.")

    from signdet.corpora.downloads import dgs, siw
    from signdet.corpora.downloads.http import carry_out

    if options.what == "dgs":
        plan = dgs.plan(
            options.folder, options.limit, options.videos, options.base_url, options.lists_url
        )
    else:
        plan = siw.plan(options.folder, options.limit, options.base_url)
    print(f"{plan.terms}\n\n{plan.size}\n", flush=True)
    if not options.accept_terms:
        print("Do you accept these terms? [yes/no] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise SigndetError("Nothing was downloaded. Answer yes, or pass --accept-terms.")
    failures = carry_out(plan, options.folder)
    print(f"{len(plan.items) - len(failures)} of {len(plan.items)} files are in {options.folder}.")
    for name, failure in failures.items():
        print(f"Unavailable: {name}: {failure}")
    if not all(failure.gone for failure in failures.values()):
        raise SigndetError("Some files may come on another try. Run the same command again.")
    return 0


def _detector(options: Namespace, arguments: Sequence[str]) -> int:
    if options.limit is not None or options.videos or options.lists_url:
        raise SigndetError("--limit, --videos and --lists-url are for corpora. Leave them out.")

    from signdet.inference.exported import cache_export
    from signdet.jobs.published_detector import CREDIT, USE, download_detector

    command = command_line("download", *arguments)
    cache_export(download_detector(options.folder, options.file, options.base_url, command))
    use = command_line("predict", options.folder, "talk.mp4", "--out", "talk.eaf")
    print(f"{CREDIT}\n{USE}\n\nTry it: {use}")
    return 0
