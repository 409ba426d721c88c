"""A command's options come from its function: from the signature, and `Args:` in the docstring."""

import argparse
import inspect
import re
from collections.abc import Callable, Collection, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, Unpack, get_args, get_origin

from signdet.core.errors import SigndetError

# One entry below `Args:`, such as "out (FILE.csv): where the table goes", with its further lines.
_ENTRY = re.compile(r"^    (--)?\*?(\w+)(?: \((.+?)\))?: (.*(?:\n {8}.*)*)", re.MULTILINE)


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


def parser_for(command: str, function: Callable[..., Any]) -> argparse.ArgumentParser:
    """Parameters before `*` are positional, unless their entry in `Args:` starts with `--`.

    A parameter without an entry is for Python alone. An option that the user leaves out is not in
    the result, so the function's default applies. Options that several commands share are the keys
    of a TypedDict with its own `Args:`, taken as `**options: Unpack[...]`.
    """
    description, entries = _docstring_of(function)
    parameters = dict(inspect.signature(function).parameters)
    if "options" in parameters and get_origin(parameters["options"].annotation) is Unpack:
        (shared,) = get_args(parameters["options"].annotation)
        entries += _docstring_of(shared)[1]
        for name, kind in shared.__annotations__.items():
            keyword = inspect.Parameter.KEYWORD_ONLY
            parameters[name] = inspect.Parameter(name, keyword, default=None, annotation=kind)

    parser = command_parser(command, description)
    for dashes, name, metavar, text in entries:
        parameter = parameters[name]
        if dashes:
            parameter = parameter.replace(kind=parameter.KEYWORD_ONLY)
        settings = _settings_for(parameter) | ({"metavar": metavar} if metavar else {})
        if parameter.kind is parameter.KEYWORD_ONLY:
            name = f"--{name.replace('_', '-')}"
        parser.add_argument(name, help=text.replace("%", "%%"), **settings)
    return parser


def parse(command: str, function: Callable[..., Any], arguments: Sequence[str]) -> dict[str, Any]:
    """The command line as keyword arguments for the function."""
    return vars(parser_for(command, function).parse_intermixed_args(arguments))


def _docstring_of(documented: object) -> tuple[str, list[Any]]:
    """The text above `Args:`, and the entries below it."""
    description, _, entries = (inspect.getdoc(documented) or "").partition("\nArgs:\n")
    return description, _ENTRY.findall(entries.partition("\n\n")[0])


def _settings_for(parameter: inspect.Parameter) -> dict[str, Any]:
    """What argparse needs to know about one parameter."""
    kinds = _alternatives(parameter.annotation)
    lists = [kind for kind in kinds if get_origin(kind) in (Sequence, Collection)]
    values = _alternatives(get_args(lists[0])[0]) if lists else kinds
    required = parameter.default is parameter.empty

    settings: dict[str, Any] = {"default": argparse.SUPPRESS}
    if choices := [one for kind in values if get_origin(kind) is Literal for one in get_args(kind)]:
        settings["choices"] = choices
    if number := next((kind for kind in (float, int) if kind in values), None):
        settings["type"] = number

    if parameter.kind is parameter.VAR_POSITIONAL:
        return settings | {"nargs": "*"}
    if parameter.kind is not parameter.KEYWORD_ONLY:
        return settings | {"nargs": "+" if lists else None if required else "?"}
    if kinds == [bool]:
        return settings | {"action": "store_true"}
    if bool in kinds:  # as in --plot or --plot FILE
        return settings | {"nargs": "?", "const": True}
    if lists:  # numbers follow one option, as in --ratios 8 1 1; for text, the option is repeated
        settings |= {"nargs": "+"} if number else {"action": "append"}
    return settings | {"required": required}


def _alternatives(annotation: Any) -> list[Any]:
    """The types that an annotation allows, without None and without their ranges."""
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [kind for one in get_args(annotation) for kind in _alternatives(one)]
    return [] if annotation is NoneType else [annotation]
