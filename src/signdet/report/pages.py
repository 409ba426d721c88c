"""HTML from templates, in which every value is escaped."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from signdet.system.files import write_text
from signdet.system.outputs import last_written


def is_older_page(path: Path, title: str) -> bool:
    """Whether a file is a page of this title from a release that left no receipts, as 0.2.0."""
    if not path.is_file() or last_written(path):
        return False
    with path.open("rb") as file:
        return f"<title>signdet {title}</title>".encode() in file.read(1000)


def write_page(path: Path, template: str, **values: object) -> None:
    loader = PackageLoader("signdet.report", ".")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    write_text(path, pages.get_template(template).render(**values))
