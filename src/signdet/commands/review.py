"""`signdet review`."""

import webbrowser
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from threading import Thread
from typing import Annotated

from annotated_types import Interval

from signdet.commands.options import parse
from signdet.core.validation import check_arguments
from signdet.system.files import File, printable

Port = Annotated[int, Interval(ge=0, le=65535)]


def review(folder: File, *, port: Port = 0, no_browser: bool = False) -> None:
    """Check in your browser what `predict` found in a folder. Ctrl-C ends it.

    Each decision is saved at once, and holds for every later `predict` into that folder.
    DIR/corpus is then a corpus of all that you have checked, for `signdet teach`.

    Args:
        folder (DIR): the --out folder of `signdet predict`
        port (N): of the page, on this computer alone; default: any free one
        no_browser: only print the page's address
    """
    check_arguments(review, {"port": port})
    from signdet.reviewing.server import HOST, create_server

    with closing(create_server(Path(folder), port)) as server:
        address = f"http://{HOST}:{server.effective_port}/"
        print(f"Review at {address} (Ctrl-C ends it)", flush=True)
        if not no_browser:  # some browsers return only when they are closed
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.run()


def main(arguments: Sequence[str]) -> int:
    options = parse("review", review, arguments)
    review(**options)
    print(
        printable(
            f"\nAll decisions are saved, and {Path(options['folder'], 'corpus')} has what was "
            "checked. To bring the clips up to date, repeat the predict command."
        )
    )
    return 0
