import shutil
import subprocess

import pytest

from signdet.report.latex import to_latex
from signdet.report.tables import Sheet
from tests.support.files import write
from tests.support.running import require

HOSTILE = r"[a] \input{x} $1 & 50% #2 ^_~ <|> *"


@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_a_long_wide_table_compiles_and_every_row_is_on_the_paper(packages):
    require(shutil.which("pdflatex") and shutil.which("pdftotext"), "no pdflatex or pdftotext")
    wide = "graphicx" in packages
    rows = [[HOSTILE, "a long name " * 12 * wide, f"row{number}end"] for number in range(100)]
    table = to_latex(Sheet("t", "Title, %", ["a", "b", "c"], rows, 2, [HOSTILE]), HOSTILE)
    preamble = rf"\documentclass{{article}}\usepackage{{{packages}}}"
    write("a.tex", rf"{preamble}\begin{{document}}{table}\end{{document}}")

    def output(*command):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    log = output("pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "a.tex")

    assert "Overfull" not in log and "too large" not in log
    text = output("pdftotext", "a.pdf", "-")
    assert [word for word in text.split() if word.startswith("row")] == [row[2] for row in rows]
    assert text.count("input{x}") == 100 + 4 + 1  # the rows, each caption, and the note
