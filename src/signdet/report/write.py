"""The report's files: one page, its JSON, and a folder of tables and figures."""

from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path

from jinja2 import StrictUndefined, Template
from markupsafe import Markup

from signdet.analysis.comparison import Comparison
from signdet.core.errors import SigndetError
from signdet.report.contents import shared_tables, study_tables
from signdet.report.figures import draw
from signdet.report.paper import paper_latex, paper_tables
from signdet.report.plots import render
from signdet.report.table import Table, to_latex, write_csv
from signdet.system.files import write_json, write_text
from signdet.system.output_record import Origin, real_place
from signdet.system.outputs import Outputs, Writer

_TAKEN_BY_RUNS = ("result", "detector")  # the JSON beside such a page would pass for a run's
_SUFFIXES = (".csv", ".tex", ".pdf", ".svg")  # of the tables and figures


@dataclass(frozen=True)
class ReportFiles:
    page: Path
    outputs: Outputs

    @classmethod
    def checked(cls, folder: Path, out: Path | None, force: bool) -> "ReportFiles":
        """Refuses at once what `write` would refuse. Only `out` is a name that the user chose."""
        page = out or folder / "report.html"
        if page.suffix.lower() != ".html" or page.stem.casefold() in _TAKEN_BY_RUNS:
            raise SigndetError(f"{page}: cannot be the report. Give a name such as report.html.")
        outputs = Outputs("report", force, named=[out], origin=Origin(real_place(folder)))
        outputs.check(page, page.with_suffix(".json"))
        return cls(page, outputs)

    @property
    def folder(self) -> Path:
        return self.page.with_name(f"{self.page.stem}-files")

    def write(self, comparison: Comparison, figure_kind: str) -> None:
        writers: dict[Path, Writer] = {}
        sections = []  # of the page, one for each study
        for prefix, compared in comparison.numbered("study{}-"):
            study, tables = compared.study, study_tables(compared)
            for table in tables.values():
                writers |= self._table_writers(table, prefix, study.name)
            pictures = []
            for name, drawing in draw(study):
                svg = render(drawing.figure, "svg")
                data = svg if figure_kind == "svg" else render(drawing.figure, figure_kind)
                write = partial(Path.write_bytes, data=data)
                writers[self.folder / f"{prefix}{name}.{figure_kind}"] = write
                pictures.append((drawing.kind, drawing.caption, _inline(svg)))
            sections.append((study, tables, pictures))
        shared, papers = shared_tables(comparison), paper_tables(comparison)
        for table in shared:
            writers |= self._table_writers(table)
        for table in papers:
            writers |= self._table_writers(table, study=table.title, latex=paper_latex(table))
        html = _page().render(report=comparison, sections=sections, shared=shared, papers=papers)
        writers[self.page.with_suffix(".json")] = partial(write_json, value=comparison.to_json())
        writers[self.page] = partial(write_text, text=html)

        self.outputs.write(writers)
        # What remains of an earlier report would be mistaken for a part of this one.
        earlier = (path for path in self.folder.glob("*") if path.suffix in _SUFFIXES)
        self.outputs.remove([path for path in earlier if path not in writers])

    def _table_writers(
        self, table: Table, prefix: str = "", study: str = "", latex: str | None = None
    ) -> dict[Path, Writer]:
        if table.empty:
            return {}
        stem = self.folder / f"{prefix}{table.name}"
        return {
            stem.with_suffix(".tex"): partial(write_text, text=latex or to_latex(table, study)),
            stem.with_suffix(".csv"): partial(write_csv, table=table, study=study),
        }


def _inline(svg: bytes) -> Markup:
    """Without its XML header. matplotlib has escaped the text in it."""
    return Markup(svg[svg.index(b"<svg") :].decode())


def _page() -> Template:
    source = files("signdet.report").joinpath("page.html").read_text(encoding="utf-8")
    return Template(source, autoescape=True, undefined=StrictUndefined)
