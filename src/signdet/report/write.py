"""The report's files: one page, its JSON, and a folder of tables and figures."""

from collections import defaultdict
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template
from markupsafe import Markup

from signdet.analysis.comparison import Comparison, to_json
from signdet.report.contents import shared_tables, study_tables
from signdet.report.figures import Captioned, draw, draw_shared
from signdet.report.paper import paper_latex, paper_tables
from signdet.report.plots import laid_out, render
from signdet.report.table import Table, to_latex, write_csv
from signdet.system.files import write_json, write_text
from signdet.system.outputs import Outputs, Writer

_SUFFIXES = (".csv", ".tex", ".pdf", ".svg")  # of the tables and figures


def write_files(comparison: Comparison, page: Path, figure_kind: str, outputs: Outputs) -> None:
    folder = page.with_name(f"{page.stem}-files")
    writers: dict[Path, Writer] = {}

    def add_table(name: str, table: Table, study: str, latex: str) -> None:
        if not table.empty:
            writers[folder / f"{name}.tex"] = partial(write_text, text=latex)
            writers[folder / f"{name}.csv"] = partial(write_csv, table=table, study=study)

    def add_figures(prefix: str, figures: dict[str, Captioned]) -> dict[str, list[Any]]:
        """Returns them for the page, by their kind."""
        pictures = defaultdict(list)
        for name, (figure, caption) in figures.items():
            svg = render(laid_out(figure), "svg")
            data = svg if figure_kind == "svg" else render(figure, figure_kind)
            writers[folder / f"{prefix}{name}.{figure_kind}"] = partial(Path.write_bytes, data=data)
            # The page takes it without its XML header. matplotlib has escaped the text in it.
            inline = Markup(svg[svg.index(b"<svg") :].decode())
            pictures[name.partition("-")[0]].append((caption, inline))
        return pictures

    sections = []  # of the page, one for each study
    for prefix, study in comparison.prefixed("study{}-").items():
        tables = study_tables(study)
        for name, table in tables.items():
            add_table(prefix + name, table, study.name, to_latex(table, study.name))
        sections.append((study, tables, add_figures(prefix, draw(study))))
    first = add_figures("", draw_shared(comparison))
    shared, papers = shared_tables(comparison), paper_tables(comparison)
    for table in shared:
        add_table(table.name, table, "", to_latex(table))
    for table in papers:
        add_table(table.name, table, table.title, paper_latex(table))

    source = files("signdet.report").joinpath("page.html").read_text(encoding="utf-8")
    template = Template(source, autoescape=True, undefined=StrictUndefined)
    html = template.render(
        report=comparison, first=first, sections=sections, shared=shared, papers=papers
    )
    writers[page.with_suffix(".json")] = partial(write_json, value=to_json(comparison))
    writers[page] = partial(write_text, text=html)
    outputs.write(writers)
    # What remains of an earlier report would be mistaken for a part of this one.
    earlier = (path for path in folder.glob("*") if path.suffix in _SUFFIXES)
    outputs.remove([path for path in earlier if path not in writers])
