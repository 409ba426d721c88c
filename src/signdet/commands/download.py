"""`signdet download`: the published detector, or a public corpus."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from signdet.commands.options import parse
from signdet.config.overrides import command_line, option_words
from signdet.core.errors import SigndetError
from signdet.core.validation import Count, check_arguments
from signdet.system.files import File, optional_path

if TYPE_CHECKING:
    from signdet.corpora.downloads import Downloaded
    from signdet.runs.run import Run


def download(
    what: Literal["detector", "dgs", "siw"],
    folder: File,
    *,
    file: File | None = None,
    limit: Count | None = None,
    videos: bool = False,
    accept_terms: bool = False,
    base_url: str | None = None,
    lists_url: str | None = None,
    confirm: Callable[[str], bool] | None = None,
) -> "Run | Downloaded":
    """Fetch a trained detector as a run folder, or a public corpus for dataset.root.

    A corpus comes only if you accept its terms. Run it again to go on where it stopped.

    Args:
        what: the published detector, the Public DGS Corpus, or Signing in the Wild
        folder (DIR): where it goes
        file: for the detector: a copy of model.h5, in place of a download
        limit (N): only the first N documents or videos
        videos: for DGS: the videos too, for faces or VGG
        accept_terms: accept the corpus's terms without being asked
        base_url (URL): a mirror of the corpus's site, or of model.h5's folder
        lists_url (URL): for DGS: a mirror of the official lists

    Python never asks: without `accept_terms` it refuses, and the message has the terms and the
    size. `confirm` is given that text, and may accept them by returning True.
    """
    check_arguments(download, {"what": what, "limit": limit, "accept_terms": accept_terms})
    if what == "detector":
        if limit is not None or videos or lists_url:
            raise SigndetError("--limit, --videos and --lists-url are for corpora. Leave them out.")
        return _detector(Path(folder), optional_path(file), base_url)
    if file:
        raise SigndetError("--file is for the detector. Leave it out.")

    from signdet.corpora.downloads import plan_dgs, plan_siw

    if what == "dgs":
        plan = plan_dgs(Path(folder), limit, videos, base_url, lists_url)
    else:
        plan = plan_siw(Path(folder), limit, base_url)
    confirmed = confirm is not None and confirm(plan.notice)
    if not (accept_terms or confirmed):
        raise SigndetError(
            "Nothing was downloaded. To accept these terms, pass accept_terms=True.\n\n"
            f"{plan.notice}"
        )
    return plan.carry_out()


def _detector(folder: Path, file: Path | None, base_url: str | None) -> "Run":
    from signdet.inference.network import cache_export
    from signdet.jobs.published_detector import download_detector

    options = option_words(file=file, base_url=base_url)
    command = command_line("download", "detector", folder, *options)
    run = download_detector(folder, file, base_url, command)
    cache_export(run)
    return run


def main(arguments: Sequence[str]) -> int:
    options = parse("download", download, arguments)

    from signdet.corpora.downloads import Downloaded

    def ask(notice: str) -> bool:
        print(notice, flush=True)
        if "accept_terms" not in options:
            print("Do you accept these terms? [yes/no] ", end="", file=sys.stderr, flush=True)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise SigndetError("Nothing was downloaded. Answer yes, or pass --accept-terms.")
        return True

    done = download(**options, confirm=ask)
    if not isinstance(done, Downloaded):
        from signdet.jobs.published_detector import CREDIT, USE

        use = command_line("predict", options["folder"], "talk.mp4", "--out", "talk.eaf")
        print(f"{CREDIT}\n{USE}\n\nTry it: {use}")
        return 0
    print(f"{done.files - len(done.unavailable)} of {done.files} files are in {done.folder}.")
    for name, reason in done.unavailable.items():
        print(f"Unavailable: {name}: {reason}")
    if done.try_again:
        raise SigndetError("Some files may come on another try. Run the same command again.")
    return 0
