"""Turning the overrides of a command line or a Python call into Hydra's grammar, and back."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

from signdet.core.errors import SigndetError

Overrides = str | Mapping[str, Any]  # "key=value", or a dict with nested or dotted keys

# The groups whose choice a config keeps as their `name`.
NAMED_GROUPS = (
    "dataset",
    "split",
    "model",
    "features",
    "optimizer",
    "scheduler",
    "loss",
    "augment",
)
PATH_KEYS = (
    "data_dir",
    "output_dir",
    "dataset.root",
    "dataset.signers",
    "init_from",
    "split.path",
    "features.weights",
)
# An item of a list. The first group matches one that is quoted already, or an interpolation.
_LIST_ITEM = re.compile(
    r"""('(?:\\.|[^'])*'|"(?:\\.|[^"])*"|\$\{.*?\})|[^\s,\[\]](?:[^,\[\]]*[^\s,\[\]])?"""
)
# Text that Hydra reads as this very text, even without quotes.
_PLAIN_TEXT = re.compile(r"(?!(null|true|false|inf|nan)$)[a-z_/][\w./-]*", re.ASCII | re.IGNORECASE)


def command_line(*words: object) -> str:
    return shlex.join(["signdet", *map(str, words)])


def option_words(**values: object) -> list[str]:
    """A function's arguments as its command would take them, for the run's record."""
    words = []
    for name, value in values.items():
        for one in value if isinstance(value, list) else [value]:
            if one is not None and one is not False:
                words += [f"--{name.replace('_', '-')}", *([] if one is True else [str(one)])]
    return words


def keys_of(overrides: Iterable[str]) -> set[str]:
    """The keys that these overrides set or delete. `a={b:1}` sets `a.b`, and chooses no `a`."""
    keys = set()
    for override in overrides:
        key, _, value = override.lstrip("+~").partition("=")
        inner = re.findall(r"(\w+)\s*:", value) if value.startswith("{") else []
        keys |= {f"{key}.{name}" for name in inner} or {key}
    return keys


def as_words(overrides: Iterable[Overrides]) -> list[str]:
    """The arguments of a Python call as the command line would have them."""
    words: list[str] = []
    for one in overrides:
        if not isinstance(one, str | Mapping):
            raise SigndetError(
                f"{one!r} is no override. Give each as an argument of its own, such as 'seed=1', "
                "or give a dict, such as {'seed': 1}."
            )
        words += [one] if isinstance(one, str) else _assignments(one)
    return words


def _assignments(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in values.items():
        key = f"{prefix}{name}"
        if isinstance(value, Mapping) and value:
            yield from _assignments(value, f"{key}.")
        else:
            group = key.removesuffix(".name")  # a group's name is its choice, as in config.yaml
            yield f"{group if group in NAMED_GROUPS else key}={_literal(value, key)}"


def _literal(value: Any, key: str) -> str:
    """A Python value in Hydra's grammar. Text stays text, also if it looks like a number."""
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        value = value.tolist()
    if value is None:
        return "null"
    if isinstance(value, Real):
        return str(value).lower()
    if isinstance(value, str | os.PathLike):
        text = os.fspath(value)
        return text if _PLAIN_TEXT.fullmatch(text) else quote(text)
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{name}:{_literal(own, key)}" for name, own in value.items()) + "}"
    if isinstance(value, Sequence):
        return "[" + ",".join(_literal(item, key) for item in value) + "]"
    raise SigndetError(
        f"{key} is {value!r}, which a config cannot hold. Give text, a path, a number, a truth "
        "value, None, or a list of these."
    )


def quote(text: str) -> str:
    # In Hydra's quotes a backslash only counts before a quotation mark.
    return "'" + re.sub(r"(\\*)('|$)", lambda m: 2 * m[1] + ("\\'" if m[2] else ""), text) + "'"


def adapt(argument: str, multirun: bool) -> str:
    """Let paths hold spaces, umlauts and `=`, and let any Trainer argument be set without a `+`."""
    key, equals, value = argument.partition("=")
    if not equals:
        return argument
    if key.startswith("trainer.") or key == "split.train_signers":
        return f"++{argument}"
    # Unquoted, Hydra would read the id 1_2 as 12.
    if key.lstrip("+") in ("dataset.exclude", "dataset.corpora") and not re.search(
        r"[\[,] *\{", value
    ):
        return f"{key}={_LIST_ITEM.sub(lambda m: m[0] if m[1] else quote(m[0]), value)}"
    if key.lstrip("+") not in PATH_KEYS or value == "null" or value[:1] in ("'", '"', ""):
        return argument
    paths = value.split(",") if multirun and not Path(value).exists() else [value]
    return f"{key}={','.join(quote(os.path.expanduser(path)) for path in paths)}"


def as_typed(override: str) -> str:
    """Undo `adapt` for one job's override, for a command that people will read."""
    key, _, value = override.partition("=")
    plain = f"{key.removeprefix('++')}={value[1:-1] if key in PATH_KEYS else value}"
    return plain if adapt(plain, multirun=False) == override else override
