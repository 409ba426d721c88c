"""The command line as users type it, made fit for Hydra's override grammar."""

import os
import re
import shlex
from pathlib import Path

PATH_KEYS = (
    "data_dir",
    "output_dir",
    "dataset.root",
    "dataset.signers",
    "init_from",
    "split.path",
    "features.weights",
)
_ID = re.compile(
    r"""('(?:\\.|[^'])*'|"(?:\\.|[^"])*"|\$\{.*?\})|[^\s,\[\]](?:[^,\[\]]*[^\s,\[\]])?"""
)


def command_line(*words: object) -> str:
    return shlex.join(["signdet", *map(str, words)])


def option_words(**values: object) -> list[object]:
    """A function's arguments as its command would take them, for the run's record."""
    words: list[object] = []
    for name, value in values.items():
        for one in value if isinstance(value, list) else [value]:
            if one is not None and one is not False:
                words += [f"--{name.replace('_', '-')}", *([] if one is True else [one])]
    return words


def quote(text: str) -> str:
    # In Hydra's quotes a backslash only counts before a quotation mark.
    return "'" + re.sub(r"(\\*)('|$)", lambda m: 2 * m[1] + ("\\'" if m[2] else ""), text) + "'"


def adapt(argument: str, multirun: bool) -> str:
    """Paths may hold spaces, umlauts and `=`; any Trainer argument may be set without a `+`."""
    key, equals, value = argument.partition("=")
    if not equals:
        return argument
    if key.startswith("trainer."):
        return f"++{argument}"
    if key.lstrip("+") == "dataset.exclude":  # unquoted, Hydra would read the id 1_2 as 12
        return f"{key}={_ID.sub(lambda m: m[0] if m[1] else quote(m[0]), value)}"
    if key.lstrip("+") not in PATH_KEYS or value == "null" or value[:1] in ("'", '"', ""):
        return argument
    paths = value.split(",") if multirun and not Path(value).exists() else [value]
    return f"{key}={','.join(quote(os.path.expanduser(path)) for path in paths)}"


def as_typed(override: str) -> str:
    """Undo `adapt` for one job's override, for a command that people will read."""
    key, _, value = override.partition("=")
    plain = f"{key.removeprefix('++')}={value[1:-1] if key in PATH_KEYS else value}"
    return plain if adapt(plain, multirun=False) == override else override
