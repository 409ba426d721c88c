"""The `signdet` command: picks the subcommand, and turns a user's mistake into one message."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec

from signdet import __version__
from signdet.core.errors import SigndetError, explain, how_to_install
from signdet.system.logs import log_to_stderr
from signdet.system.memory import end_quickly

COMMANDS = {
    "train": "train a detector, or with -m a sweep of them",
    "prepare": "import a corpus and compute its features",
    "download": "fetch a trained detector, the DGS Corpus or Signing in the Wild",
    "signers": "find out from faces who is in which recording",
    "audit": "show how the partitions of a split share signers",
    "split": "make a signer-independent split of a table",
    "report": "compare the runs in a folder",
    "predict": "find the signing in poses or videos",
    "review": "check in your browser what predict found",
    "teach": "fine-tune a detector on what you have checked",
    "export": "write a run's model as ONNX, or its scores as CSV",
    "evaluate": "score a finished run on another corpus or split",
    "probe": "say how well a run's features and network tell signers apart",
    "score": "score any predictions against your labels",
    "import-eaf": "make a custom corpus from a folder of ELAN files",
    "import-subtitles": "make a custom corpus from videos with subtitles",
}
# The modules that lite/setup.py leaves out.
FOR_TRAINING = ("onnx", "pytorch_lightning", "timm", "torch", "torchvision", "wandb")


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
    end_quickly()
    try:
        if command == "train" and "--help" not in arguments and find_spec("torch") is None:
            raise ModuleNotFoundError(name="torch")  # or each job of a sweep would fail by itself
        return int(
            import_module(f"signdet.commands.{command.replace('-', '_')}").main(arguments[1:])
        )
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (SigndetError, OSError) as error:
        print(f"error: {explain(error)}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        if error.name not in FOR_TRAINING:
            raise
        cause = f"This needs {error.name}, which the small install of signdet leaves out."
        print(f"error: {cause} {how_to_install('pose')}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. What was finished is kept.", file=sys.stderr)
        return 130
