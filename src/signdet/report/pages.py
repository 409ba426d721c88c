"""HTML from templates, in which every value is escaped."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from signdet.system.files import write_text


def write_page(path: Path, template: str, **values: object) -> None:
    loader = PackageLoader("signdet.report", ".")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    write_text(path, pages.get_template(template).render(**values))
