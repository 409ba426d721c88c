"""The error that users see, and helpers to word it."""

import json
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path


class SigndetError(Exception):
    """A mistake that the user can mend. The message names the file, the cause and the remedy."""


class SetupError(SigndetError):
    """A problem of the installation or the settings. It stops a job, since every input has it."""


class NotRecorded(SigndetError):
    """A recording that the corpus never had, such as a missing camera. Jobs go on without it."""


def explain(error: SigndetError | OSError) -> str:
    """The message for the user."""
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror or error}. Mend that and run the command again."
    return str(error)


def some(names: Iterable[object], most: int = 8) -> str:
    """A list short enough for a message."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Stop with the install command unless the modules of an optional extra are there."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise SetupError(
            f"{purpose} needs the '{extra}' extra ({some(missing)} not found). "
            f"{how_to_install(extra)}"
        )


def how_to_install(extra: str) -> str:
    """The command that installs all of signdet with this extra, from where it came before."""
    from importlib.metadata import distribution  # it is slow to import

    if not Path(sys.prefix, "uv-receipt.toml").is_file():  # `uv tool install` writes this file
        return f'In a clone of signdet, run: pip install ".[{extra}]"'
    origin = json.loads(distribution("signdet").read_text("direct_url.json") or "{}")
    url = origin.get("url", "URL")
    if "vcs_info" in origin:
        url = f"git+{url}@{origin['vcs_info']['commit_id']}"
    elif "dir_info" in origin:
        url = url.removesuffix("/lite")
    # Only on Linux does torch bring CUDA unless it is told otherwise.
    options = "--python 3.12" + " --torch-backend cpu" * (sys.platform == "linux")
    extras = ",".join(dict.fromkeys(["pose", extra]))
    return f'Run: uv tool install {options} "signdet[{extras}] @ {url}"'


def require_format(origin: object, found: object, known: int) -> None:
    """Refuse a stored format that this version does not know."""
    if not isinstance(found, int):
        raise SigndetError(f"{origin}: has no format version, so signdet did not write it.")
    if found > known:
        raise SetupError(
            f"{origin}: is in format {found}, from a newer signdet; this one reads up to format "
            f"{known}. Upgrade signdet."
        )


def wandb_refusal(error: Exception) -> SigndetError:
    return SigndetError(
        f"wandb did not start ({error}). Run `wandb login`, or set WANDB_MODE=offline."
    )
