"""Settings and stored files are checked against their type annotations, once, by pydantic."""

from collections.abc import Callable, Mapping
from functools import cache
from inspect import Parameter, signature
from typing import Annotated, Any, TypeVar

from annotated_types import Ge, Interval

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_FPS

Record = TypeVar("Record")
Natural = Annotated[int, Ge(0)]
Count = Annotated[int, Ge(1)]
Share = Annotated[float, Interval(ge=0, le=1)]
DropoutRate = Annotated[float, Interval(ge=0, le=0.99)]
FrameRate = Annotated[float, Interval(ge=0.1, le=MAX_FPS)]


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter  # `--help` and `audit` need not wait for it

    return TypeAdapter(kind)


def check_arguments(
    function: Callable[..., Any], given: Mapping[str, Any], group: str = ""
) -> None:
    """Refuse a value that does not fit its parameter's annotation. Nothing is converted."""
    for name, parameter in signature(function).parameters.items():
        if name in given and parameter.annotation is not Parameter.empty:
            try:
                _adapter(parameter.annotation).validate_python(given[name], strict=True)
            except ValueError as error:
                key, wanted = f"{group}.{name}".lstrip("."), " or ".join(_problems(error))
                raise SigndetError(f"{key} is {given[name]!r}. It should {wanted}.") from None


def _problems(error: Any) -> list[str]:
    return list(dict.fromkeys(one["msg"].split(" should ")[-1] for one in error.errors()))


def read_record(kind: type[Record], stored: Mapping[str, Any], origin: object) -> Record:
    """A dataclass from its JSON."""
    annotation: Any = kind
    try:
        record: Record = _adapter(annotation).validate_python(stored)
    except ValueError as error:
        problem = error.errors()[0]  # type: ignore[attr-defined]
        where = ".".join(map(str, problem["loc"]))
        raise SigndetError(
            f"{origin}: is damaged ({where}: {problem['msg']}). Restore the file."
        ) from None
    return record
