"""The report's files: one page, its JSON, and a folder of tables and figures."""

import re
from functools import partial
from pathlib import Path

from markupsafe import Markup

from signdet.analysis.comparison import Comparison
from signdet.core.errors import SigndetError
from signdet.formats.tables import write_table
from signdet.report.figures import draw
from signdet.report.latex import to_latex
from signdet.report.pages import write_page
from signdet.report.paper import paper_latex, paper_sheets
from signdet.report.plots import render
from signdet.report.tables import Sheet, shared_sheets, sheets_of
from signdet.system.files import write_json, write_text
from signdet.system.outputs import Outputs, Writer, receipt_of

_OUR_FILES = re.compile(
    r"(study\d+-)?((accuracy|gaps|published|statistics|metrics|signers|left_out|baseline|unused"
    r"|draws|segments|(paper|trials)(-\d+)?)"
    r"\.(csv|tex)|(accuracy|overlap|venn|signers|timeline)-\d+\.(pdf|svg))"
)


def check_report(page: Path, force: bool) -> None:
    """Refuse before the runs are compared."""
    if page.suffix.lower() != ".html" or page.stem.casefold() in ("result", "detector"):
        raise SigndetError(f"{page}: cannot be the report. Give a name such as report.html.")
    _outputs(page, force).check(page, page.with_suffix(".json"))


def write_report(comparison: Comparison, page: Path, figures: str, force: bool) -> None:
    folder, outputs = _folder_of(page), _outputs(page, force)
    writers: dict[Path, Writer] = {}
    tables: list[dict[str, Sheet]] = []
    pictures: list[list[dict[str, str]]] = []
    for number, compared in enumerate(comparison.studies, start=1):
        prefix = f"study{number}-" if len(comparison.studies) > 1 else ""
        tables.append(sheets_of(compared))
        for sheet in tables[-1].values():
            writers |= _sheet_writers(folder, prefix, sheet, compared.study.name)
        pictures.append([])
        for name, drawing in draw(compared.study):
            write = partial(Path.write_bytes, data=render(drawing.figure, figures))
            writers[folder / f"{prefix}{name}.{figures}"] = write
            svg = render(drawing.figure, "svg").decode()
            inline = Markup(svg[svg.index("<svg") :])  # matplotlib has escaped its text
            pictures[-1].append({"kind": drawing.kind, "caption": drawing.caption, "svg": inline})
    shared = shared_sheets(comparison)
    for sheet in shared:
        writers |= _sheet_writers(folder, "", sheet, "")
    papers = paper_sheets(comparison)
    for sheet in papers:
        writers |= _sheet_writers(folder, "", sheet, sheet.title)
        writers[folder / f"{sheet.name}.tex"] = partial(write_text, text=paper_latex(sheet))
    writers[page.with_suffix(".json")] = partial(write_json, value=comparison.to_json())
    writers[page] = partial(
        write_page,
        template="page.html",
        report=comparison,
        tables=tables,
        shared=shared,
        papers=papers,
        pictures=pictures,
    )
    outputs.write(writers)
    # An earlier report's tables and figures would be mistaken for this one's.
    for stale in _tables_and_figures(page):
        if stale not in writers and outputs.owns(stale):
            receipt_of(stale).unlink(missing_ok=True)
            stale.unlink()


def _sheet_writers(folder: Path, prefix: str, sheet: Sheet, study: str) -> dict[Path, Writer]:
    if not sheet.rows:
        return {}
    header, about = (["study", *sheet.header], [study]) if study else (sheet.header, [])
    rows = [[*about, *row] for row in sheet.rows]
    return {
        folder / f"{prefix}{sheet.name}.tex": partial(write_text, text=to_latex(sheet, study)),
        folder / f"{prefix}{sheet.name}.csv": partial(write_table, header=header, rows=rows),
    }


def _folder_of(page: Path) -> Path:
    return page.with_name(f"{page.stem}-files")


def _tables_and_figures(page: Path) -> list[Path]:
    return [path for path in _folder_of(page).glob("*") if _OUR_FILES.fullmatch(path.name)]


def _outputs(page: Path, force: bool) -> Outputs:
    files = _tables_and_figures(page)
    return Outputs("report", force, named=[page, *files])
