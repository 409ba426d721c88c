"""A hash of a user's code, which ignores its comments and layout."""

import ast
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from pathlib import Path

from signdet.system.files import content_digest, fingerprint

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


def code_digest(*modules: str) -> str | None:
    """Of these modules and all local ones that they import; None if they are a library's."""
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
    """Local is what lies in the part's own package, or is not installed."""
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
    if spec.name not in _read or _read[spec.name][0] is not spec:
        source = Path(spec.origin or "")
        if source.suffix == ".py":
            tree = ast.parse(source.read_bytes())
            _read[spec.name] = spec, fingerprint(ast.unparse(tree)), list(_imports(tree, spec))
        else:
            _read[spec.name] = spec, content_digest(source), []
    return _read[spec.name][1:]


def _imports(tree: ast.AST, spec: ModuleSpec) -> Iterator[str]:
    """All that may be a module, also inside functions."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (spec.parent or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), spec.parent)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
