"""One description of a part, such as a model or an extractor: ours or the user's.

A cache key, a run's identity and a stored detector all use it.
"""

import ast
import pkgutil
import re
import site
import sys
import sysconfig
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from inspect import signature
from pathlib import Path
from typing import Any

from signdet.core.errors import SigndetError, some
from signdet.core.validation import check_arguments
from signdet.system.files import content_digest, fingerprint

_HYDRA_KEYS = ("_target_", "_partial_", "_args_", "_recursive_", "_convert_")
_TORCH_LAYER = re.compile(r"torch\.nn\.[A-Z]\w*")  # building one runs no foreign code


# The module of each class that conf/ names. Stored files name these by the class alone.
OUR_CLASSES = {
    "Stopping": "signdet.callbacks.best_on_dev",
    "CustomCorpus": "signdet.corpora.custom",
    "DemoCorpus": "signdet.corpora.demo",
    "DgsCorpus": "signdet.corpora.dgs",
    "SiwCorpus": "signdet.corpora.siw",
    "PoseAugmentation": "signdet.datamodules.augment",
    "FrameDataModule": "signdet.datamodules.frames",
    "SegmentDataModule": "signdet.datamodules.segments",
    "Backbone": "signdet.features.backbone",
    "Flow": "signdet.features.flow",
    "Kinematics": "signdet.features.kinematics",
    "Precomputed": "signdet.features.precomputed",
    "PoseLSTM": "signdet.models.pose_lstm",
    "PoseTCN": "signdet.models.pose_tcn",
    "VggRNN": "signdet.models.vgg_rnn",
    "SeveralCorpora": "signdet.preparation.several",
    "ByTime": "signdet.splits.by_time",
    "AllForTest": "signdet.splits.file",
    "FromFile": "signdet.splits.file",
    "SignerIndependent": "signdet.splits.independent",
    "Matched": "signdet.splits.matched",
    "Original": "signdet.splits.original",
    "csv_logger": "signdet.training.loggers",
    "tensorboard_logger": "signdet.training.loggers",
    "wandb_logger": "signdet.training.loggers",
    "Muon": "signdet.training.muon",
    "CrossEntropy": "signdet.training.losses",
    "Dice": "signdet.training.losses",
    "Focal": "signdet.training.losses",
    "Rehearsal": "signdet.training.rehearsal",
}
# By the name in lower case, which is how stored features give their `kind`.
_OUR_TARGETS = {name.lower(): f"{module}.{name}" for name, module in OUR_CLASSES.items()}


def stable_name(target: str) -> str:
    """Our classes go by their name alone, so that moving one changes no stored file."""
    name = target.rpartition(".")[2]
    return name if _OUR_TARGETS.get(name.lower()) == target else target


def _locate(target: str) -> Any:
    # Lightning is published under two names, and the classes of one do not serve the other.
    path = re.sub(r"^lightning\.pytorch\.", "pytorch_lightning.", target)
    try:
        with suppress(AttributeError):
            return pkgutil.resolve_name(_OUR_TARGETS.get(target.lower(), path))
        # This form also says why a module that is there fails to import.
        return pkgutil.resolve_name(":".join(path.rsplit(".", 1)))
    except (ImportError, AttributeError, ValueError) as error:
        raise SigndetError(
            f"{target} cannot be imported ({error}). Install its module, or put it in the folder "
            "that --config-dir names."
        ) from error


def targets_in(value: Any) -> Iterator[str]:
    """Every class that a setting names, at any depth."""
    if isinstance(value, Mapping):
        if "_target_" in value:
            yield str(value["_target_"])
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from targets_in(item)


def instantiate(value: Any) -> Any:
    """Like Hydra's, but with no interpolation, so a stored run cannot read the environment."""
    if isinstance(value, list):
        return [instantiate(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    arguments = {key: own for key, own in value.items() if key not in _HYDRA_KEYS}
    if value.get("_recursive_", True):
        arguments = {key: instantiate(own) for key, own in arguments.items()}
    if "_target_" not in value:
        return arguments
    make = partial(_locate(value["_target_"]), *instantiate(value.get("_args_", [])), **arguments)
    try:
        return make if value.get("_partial_") else make()
    except TypeError as error:
        raise SigndetError(f"{value['_target_']} cannot be built: {error}.") from error


@dataclass(frozen=True)
class Part:
    target: str  # our class's name, or the user's module.Class
    arguments: Mapping[str, Any]
    code: str | None = None  # a hash of the user's modules and of the local ones that they import
    group: str = ""  # where a config has it, such as `model`
    name: str = ""  # the choice in that group, such as `pose_lstm`

    @classmethod
    def of(cls, node: object, group: str, name: str = "") -> "Part":
        """From a config. A class of the user's is imported, to find its code."""
        if not isinstance(node, Mapping) or "_target_" not in node:
            raise SigndetError(f"The {group} config has no _target_. Name its class there.")
        arguments = {k: v for k, v in node.items() if k not in ("_partial_", "_convert_")}
        part = cls(stable_name(str(arguments.pop("_target_"))), arguments, None, group, name)
        with suppress(SigndetError):  # `build` says so, once the job can record its failure
            return replace(part, code=part.current_code())
        return part

    @property
    def is_ours(self) -> bool:
        return self.target.lower() in _OUR_TARGETS

    @property
    def foreign_targets(self) -> list[str]:
        """The classes that building it would import, except ours and torch's layers."""
        named = dict.fromkeys([self.target, *targets_in(self.arguments)])
        ours = {*_OUR_TARGETS, *map(str.lower, _OUR_TARGETS.values())}
        return [t for t in named if t.lower() not in ours and not _TORCH_LAYER.fullmatch(t)]

    def load(self) -> Any:
        """Its class or function."""
        return _locate(self.target)

    def takes(self, parameter: str) -> bool:
        return parameter in signature(self.load()).parameters

    def current_code(self) -> str | None:
        targets = self.foreign_targets
        defined_in = [getattr(_locate(target), "__module__", None) or "" for target in targets]
        return _code_digest(*(target.rpartition(".")[0] for target in targets), *defined_in)

    def check(self, *supplied: str) -> None:
        """Refuse wrong settings. `supplied` names the arguments that signdet gives."""
        if taken := self.arguments.keys() & supplied:
            raise SigndetError(f"{self.target} gets {min(taken)!r} from signdet. Leave it out.")
        if self.name and self.takes("name"):
            raise SigndetError(
                f"{self.target} takes `name`, which labels it in reports. Rename it."
            )
        named = dict.fromkeys([*supplied, *self.arguments.keys() - set(_HYDRA_KEYS)])
        try:
            signature(self.load()).bind(*self.arguments.get("_args_", ()), **named)
        except TypeError as error:
            where = f" Correct the settings of {self.group}." if self.group else ""
            given = f" signdet gives it {some(supplied)}." if supplied else ""
            raise SigndetError(f"{self.target} {error}.{given}{where}") from error
        if self.is_ours:
            check_arguments(self.load(), self.arguments, self.group)

    def build(self, **supplied: Any) -> Any:
        self.check(*supplied)
        make = instantiate({**self.arguments, "_target_": self.target, "_partial_": True})
        return make(**supplied)


def require_trust(parts: Sequence[Part], trust: Collection[str], run: Path) -> None:
    """A run may come from anybody, so it cannot make us import what the user did not name."""
    trusted = {name.partition("@")[0] for name in trust}
    if lacking := [t for part in parts for t in part.foreign_targets if t not in trusted]:
        raise SigndetError(
            f"{run}: uses {some(lacking)}, which is not signdet's own, and importing it runs its "
            f"code. If you trust it, add {' '.join(f'--trust {target}' for target in lacking)} "
            "(in Python: trust=[...])."
        )
    for part in parts:
        code = part.current_code()
        if part.code not in (None, code) and f"{part.target}@{code}" not in trust:
            raise SigndetError(
                f"{run}: the code of {part.target}, or of a module that it imports, has changed "
                "since training. Restore it; or, if it still computes the same, give "
                f"--trust {part.target}@{code}."
            )


_LIBRARIES = {
    "signdet",
    "torch",
    "torchvision",
    "timm",
    "pytorch_lightning",
    "lightning_fabric",
    "lightning",
}
# A module is read once. If its file is edited during a sweep, the loaded code is still the old.
_read: dict[str, tuple[ModuleSpec, str, list[str]]] = {}


def _code_digest(*modules: str) -> str | None:
    """A hash of these modules and the local ones that they import. None for a library's."""
    packages = {name.partition(".")[0] for name in modules} - _LIBRARIES
    digests: dict[str, str] = {}
    waiting, seen = list(modules), set()
    while waiting:
        name = waiting.pop()
        if name not in seen and (spec := _local_spec(name, packages)):
            digests[name], imported = _summary(spec)
            waiting += [*imported, name.rpartition(".")[0]]
        seen.add(name)
    if len(digests) > 1:
        return fingerprint(digests)
    return next(iter(digests.values()), None)


def _local_spec(name: str, packages: set[str]) -> ModuleSpec | None:
    """A module is local if it lies in the part's own package, or is not installed."""
    top = name.partition(".")[0]
    if not top or top in _LIBRARIES or top in sys.stdlib_module_names:
        return None
    with suppress(ImportError, AttributeError, ValueError):  # an optional import, or no module
        if top in packages or not _is_installed(find_spec(top)):
            spec = find_spec(name)
            return spec if spec and spec.has_location else None
    return None


def _is_installed(spec: ModuleSpec | None) -> bool:
    places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
    libraries = {*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")}
    return any(Path(place).is_relative_to(library) for place in places for library in libraries)


def _summary(spec: ModuleSpec) -> tuple[str, list[str]]:
    """A hash of the module's code without comments or layout, and what it imports."""
    if spec.name not in _read or _read[spec.name][0] is not spec:
        source = Path(spec.origin or "")
        if source.suffix == ".py":
            tree = ast.parse(source.read_bytes())
            _read[spec.name] = spec, fingerprint(ast.unparse(tree)), list(_imports(tree, spec))
        else:
            _read[spec.name] = spec, content_digest(source), []
    return _read[spec.name][1:]


def _imports(tree: ast.AST, spec: ModuleSpec) -> Iterator[str]:
    """Every imported name that may be a module, also inside functions."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (spec.parent or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), spec.parent)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
