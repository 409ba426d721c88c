"""One description of a part, such as a model or an extractor: ours or the user's.

A cache key, a run's identity and a stored detector all use it.
"""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any

from signdet.core.errors import SigndetError, some
from signdet.core.validation import check_arguments
from signdet.system.code_digest import code_digest


@cache
def _our_targets() -> dict[str, str]:
    """Where each class that our configs name lives now, by its name in lower case."""
    configs = Path(import_module("signdet.conf").__path__[0]).rglob("*.yaml")
    text = "\n".join(path.read_text(encoding="utf-8") for path in configs)
    return {name.lower(): path for path, name in re.findall(r"(signdet\.[\w.]+\.(\w+))\n", text)}


def stable_name(target: str) -> str:
    """Ours go by their class's name alone, so that moving one changes no stored file."""
    name = target.rpartition(".")[2]
    return name if _our_targets().get(name.lower()) == target else target


@dataclass(frozen=True)
class Part:
    target: str  # our class's name, or the user's module.Class
    arguments: Mapping[str, Any]
    code: str | None = None  # a hash of the user's module and of the local ones that it imports
    group: str = ""  # where a config has it, such as `model`
    name: str = ""  # and its choice there, such as `pose_lstm`

    @classmethod
    def of(cls, target: str, arguments: Mapping[str, Any], group: str, name: str) -> "Part":
        """From a config. A class of the user's is imported, to find its code."""
        part = cls(stable_name(target), arguments, None, group, name)
        with suppress(SigndetError):  # `build` says so, once the job can record its failure
            return part if part.is_ours else replace(part, code=part.current_code())
        return part

    @property
    def is_ours(self) -> bool:
        return self.target.lower() in _our_targets()

    def load(self) -> Any:
        """Its class or function."""
        module, _, name = _our_targets().get(self.target.lower(), self.target).rpartition(".")
        try:
            return getattr(import_module(module), name)
        except (ImportError, AttributeError, ValueError) as error:
            raise SigndetError(
                f"{self.target} cannot be imported ({error}). Install its module, or put it in the "
                "folder that --config-dir names."
            ) from error

    def current_code(self) -> str | None:
        return code_digest(self.target.rpartition(".")[0], self.load().__module__)

    def check(self, *supplied: str) -> None:
        """Refuse wrong settings. `supplied` names the arguments that signdet gives."""
        if taken := self.arguments.keys() & supplied:
            raise SigndetError(f"{self.target} gets {min(taken)!r} from signdet. Leave it out.")
        try:
            signature(self.load()).bind(**dict.fromkeys(supplied), **self.arguments)
        except TypeError as error:
            raise SigndetError(
                f"{self.target} {error}. Its arguments must be {some([*supplied, 'its settings'])}."
            ) from error
        if self.is_ours:
            check_arguments(self.load(), self.arguments, self.group)

    def build(self, **supplied: Any) -> Any:
        """Values reach the class as they are, so none of them can name code to run."""
        self.check(*supplied)
        return self.load()(**supplied, **self.arguments)

    def require_trust(self, trust: Collection[str], run: Path) -> None:
        """A run may come from anybody, so it cannot make us import what the user did not name."""
        if self.is_ours:
            return
        if self.target not in {name.partition("@")[0] for name in trust}:
            raise SigndetError(
                f"{run}: uses {self.target}, which is not signdet's own, and importing it runs its "
                f"code. If you trust it, add --trust {self.target} (in Python: trust=[...])."
            )
        code = self.current_code()
        if self.code not in (None, code) and f"{self.target}@{code}" not in trust:
            raise SigndetError(
                f"{run}: the code of {self.target}, or of a module that it imports, has changed "
                "since training. Restore it; or, if it still computes the same, give "
                f"--trust {self.target}@{code}."
            )
