"""The report's files: one page, its JSON, and a folder of tables and figures."""

import re
from pathlib import Path

from markupsafe import Markup

from signdet.files import write_json, write_text
from signdet.formats.tables import write_table
from signdet.pages import write_page
from signdet.plots import render, save
from signdet.report.comparison import Comparison
from signdet.report.figures import draw
from signdet.report.latex import to_latex
from signdet.report.sheets import Sheet

_OUR_FILES = re.compile(
    r"(study\d+-)?((accuracy|gaps|published|statistics|metrics|signers|left_out|baseline|unused)"
    r"\.(csv|tex)|(accuracy|overlap|venn|signers|timeline)-\d+\.(pdf|svg))"
)


def write_report(comparison: Comparison, page: Path, figures: str = "pdf") -> None:
    folder = page.with_name(f"{page.stem}-files")
    for stale in folder.glob("*"):  # or an earlier report's numbers would lie among these
        if _OUR_FILES.fullmatch(stale.name):
            stale.unlink()
    pictures: list[list[dict[str, str]]] = []
    for number, chapter in enumerate(comparison.chapters, start=1):
        prefix = f"study{number}-" if len(comparison.chapters) > 1 else ""
        for sheet in chapter.sheets.values():
            _write_sheet(folder, prefix, sheet, chapter.study.name)
        pictures.append([])
        for name, drawing in draw(chapter.study):
            save(drawing.figure, folder / f"{prefix}{name}.{figures}")
            svg = render(drawing.figure, "svg").decode()
            inline = Markup(svg[svg.index("<svg") :])  # matplotlib has escaped its text
            pictures[-1].append({"kind": drawing.kind, "caption": drawing.caption, "svg": inline})
    for sheet in comparison.shared_sheets:
        _write_sheet(folder, "", sheet, "")
    write_json(page.with_suffix(".json"), comparison.to_json())
    write_page(page, "report/page.html", report=comparison, pictures=pictures)


def _write_sheet(folder: Path, prefix: str, sheet: Sheet, study: str) -> None:
    if sheet.rows:
        write_text(folder / f"{prefix}{sheet.name}.tex", to_latex(sheet, study))
        header, about = (["study"], [study]) if study else ([], [])
        rows = [[*about, *row] for row in sheet.rows]
        write_table(folder / f"{prefix}{sheet.name}.csv", [*header, *sheet.header], rows)
