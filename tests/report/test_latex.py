import shutil
import subprocess

import pytest

from signdet.report.table import Table, to_latex
from tests.support.files import write
from tests.support.running import require

HOSTILE = r"[a] \input{x} $1 & 50% #2 ^_~ <|> *"


@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_a_long_wide_table_compiles_and_every_row_is_on_the_paper(packages):
    require(shutil.which("pdflatex") and shutil.which("pdftotext"), "no pdflatex or pdftotext")
    wide = "graphicx" in packages
    rows = [{"a": HOSTILE, "b": "a long name " * 12 * wide, "c": f"row{n}end"} for n in range(100)]
    table = to_latex(Table.of("t", "Title, %", rows, 2, [HOSTILE]), HOSTILE)
    preamble = rf"\documentclass{{article}}\usepackage{{{packages}}}"
    write("a.tex", rf"{preamble}\begin{{document}}{table}\end{{document}}")

    def output(*command):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    log = output("pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "a.tex")

    assert "Overfull" not in log and "too large" not in log
    text = output("pdftotext", "a.pdf", "-")
    assert [word for word in text.split() if word.startswith("row")] == [row["c"] for row in rows]
    assert text.count("input{x}") == 100 + 4 + 1  # the rows, each caption, and the note


@pytest.mark.parametrize("engine", ["pdflatex", "lualatex"])
def test_names_in_any_script_compile_and_stay_apart(engine):
    require(shutil.which(engine) and shutil.which("pdftotext"), f"no {engine} or pdftotext")
    latin = "".join(map(chr, range(0xA1, 0x250)))
    names = ["Иван", "Иона", "Νίκος", "手话", "Nguyễn", "😀", latin]
    table = to_latex(Table.of("t", "Иван", [{"signer": name} for name in names], 1))
    preamble = r"\documentclass{article}\usepackage{booktabs}"
    write("a.tex", rf"{preamble}\begin{{document}}\listoftables{table}\end{{document}}")

    for _ in range(2):  # the second run reads the caption back
        subprocess.run([engine, "-interaction=nonstopmode", "a.tex"], check=True)

    text = subprocess.check_output(["pdftotext", "a.pdf", "-"], text=True)
    assert "[U+0418][U+0432][U+0430][U+043D]" in text and "[U+0418][U+043E]" in text
    assert "Nguy" in text and "{И}" in table
