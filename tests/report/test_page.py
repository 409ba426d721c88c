import shutil
from pathlib import Path

import pytest

from tests.support.running import imported_by, json_of, rows_of
from tests.support.runs import SIX, make_run

NAME = "<b>=1+1 & 50%_x"
NAMES = [NAME, "=2+2", r"$\x$", "</svg><script>alert(1)</script>", "e", "f"]


@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_opens_with_the_answer_works_offline_and_fits(signdet, open_page, width):
    for overlap in (0, 1):
        make_run([right + 5 * overlap for right in SIX], "matched", names=NAMES, overlap=overlap)
    assert signdet("report", "runs").endswith("Report: runs/report.html\n")

    page = open_page(Path(shutil.copy("runs/report.html", "alone.html")), width)

    assert page.inner_text("body").startswith(json_of("runs/report.json")["answers"][0])
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for kind in ("accuracy", "overlap", "venn", "signers", "timeline"):
        assert page.locator(f"figure.{kind} svg").first.bounding_box()["height"] > 50
    assert set(NAMES) <= set(page.locator("td").all_text_contents())
    assert page.locator("b, script").count() == 0
    assert "signdet train x=y" in page.inner_text("body")


def test_a_signers_name_stays_text_in_latex_and_csv(signdet):
    make_run(names=NAMES)

    signdet("report", "runs", "--out", "paper/leak.html")

    latex = Path("paper/leak-files/signers.tex").read_text()
    assert r"\textless{}b\textgreater{}=1+1 \& 50\%\_x" in latex
    assert r"\$\textbackslash{}x\$" in latex
    assert {NAME, "'=2+2"} <= {row["signer"] for row in rows_of("paper/leak-files/signers.csv")}
    assert Path("paper/leak-files/accuracy-1.pdf").read_bytes().startswith(b"%PDF")


def test_every_output_of_the_demo_says_synthetic_and_none_needs_torch(demo_run):
    shutil.copytree(demo_run, "runs/moved")

    assert imported_by("report", "runs", "--figures", "svg").isdisjoint({"torch", "hydra"})

    outputs = list(Path("runs").glob("report*/*")) + list(Path("runs").glob("report.*"))
    assert len(outputs) > 10
    assert [path for path in outputs if "synthetic" not in path.read_text()] == []
