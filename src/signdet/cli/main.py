"""The `signdet` command: picks the subcommand, and turns a user's mistake into one message."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from signdet import __version__
from signdet.core.errors import SigndetError
from signdet.system.logs import log_to_stderr

COMMANDS = {
    "train": "train a detector, or with -m a sweep of them",
    "prepare": "import a corpus and compute its features",
    "download": "fetch a trained detector, the DGS Corpus or Signing in the Wild",
    "signers": "find out from faces who is in which recording",
    "audit": "show how the partitions of a split share signers",
    "split": "make a signer-independent split of a table",
    "report": "compare the runs in a folder",
    "predict": "find the signing in poses or videos",
    "export": "write a run's model as ONNX, or its scores as CSV",
    "evaluate": "score a finished run on another corpus or split",
    "score": "score other software's predictions into a run folder",
    "import-eaf": "make a custom corpus from a folder of ELAN files",
    "import-subtitles": "make a custom corpus from videos with subtitles",
}


class _StoreOnce(argparse.Action):
    """Of two values for one option, argparse would keep the last and say nothing."""

    given = False

    def __call__(self, parser: Any, namespace: Any, value: Any, option: str | None = None) -> None:
        if option and self.given and value != getattr(namespace, self.dest):
            raise SigndetError(f"{option} is given twice, and takes one value. Keep one.")
        self.given = True
        setattr(namespace, self.dest, value)


def command_parser(name: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"signdet {name}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.register("action", None, _StoreOnce)
    return parser


def hydra_help(name: str, description: str | None, arguments: Sequence[str]) -> None:
    """Answer --help without waiting for Hydra to load."""
    if {"-h", "--help"}.isdisjoint(arguments):
        return
    parser = command_parser(name, description)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over KEY=A,B")
    parser.add_argument("--config-dir", metavar="DIR", help="a folder of your own YAML and models")
    parser.add_argument("--cfg", choices=["job"], help="print every setting instead of running")
    parser.parse_args(["--help"])


def explain(error: SigndetError | OSError) -> str:
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror or error}. Mend that and run the command again."
    return str(error)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="signdet",
        usage="signdet COMMAND [--help] ...",
        description="Sign language detection that shows how much of a score is signer leakage.\n\n"
        + "\n".join(f"  {name:<18}{summary}" for name, summary in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"signdet {__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of the above")
    command = parser.parse_args(arguments[:1] or ["--help"]).command
    log_to_stderr()
    try:
        return int(import_module(f"signdet.cli.{command.replace('-', '_')}").main(arguments[1:]))
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (SigndetError, OSError) as error:
        print(f"error: {explain(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. What was finished is kept.", file=sys.stderr)
        return 130
