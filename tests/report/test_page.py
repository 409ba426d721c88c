import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import signdet as api
from tests.support.files import write
from tests.support.outputs import contents, full_disk
from tests.support.running import imported_by, json_of, rows_of
from tests.support.runs import SIX, make_run

NAME = "<b>=1+1 & 50%_x"
NAMES = [NAME, "=2+2", r"$\x$", "</svg><script>a(1)</script>", "e", "f"]


@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_opens_with_the_answer_works_offline_and_fits(signdet, open_page, width):
    for overlap in (0, 1):
        make_run([right + 5 * overlap for right in SIX], "matched", names=NAMES, overlap=overlap)
    assert signdet("report", "runs").endswith("Report: runs/report.html\n")

    page = open_page(Path(shutil.copy("runs/report.html", "alone.html")), width)

    assert page.inner_text("body").startswith(json_of("runs/report.json")["answers"][0])
    assert page.locator("table:visible").count() == page.locator("figure:visible").count() == 1
    assert "signdet train x=y" not in page.inner_text("body")
    if width > 1000:
        assert page.locator(".first").evaluate("one => one.getBoundingClientRect().bottom") < 768
    for summary in page.locator("summary").all():
        summary.click()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for kind in ("gaps", "signers"):
        assert set(NAMES) <= set(page.locator(f"figure.{kind} text").all_text_contents())
    for kind in ("gaps", "accuracy", "overlap", "venn", "signers", "calibration", "timeline"):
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

    outputs = list(Path("runs").glob("report*/[!.]*")) + list(Path("runs").glob("report.*"))
    assert len(outputs) > 10
    assert [path for path in outputs if "synthetic" not in path.read_text()] == []


@pytest.mark.parametrize("force", [(), ("--force",)])
def test_a_file_of_the_users_beside_the_page_stops_the_report_before_any_change(signdet, force):
    make_run()
    write("paper/results.json", '{"mine": 1}')

    assert "results.json" in signdet.fails("report", "runs", "--out", "paper/results.html", *force)
    assert contents("paper") == {"results.json": b'{"mine": 1}'}


@pytest.mark.parametrize("name", ["report.html", "report.json", "report-files/paper.tex"])
def test_force_does_not_replace_a_users_file_under_a_name_that_we_chose(signdet, name):
    make_run()
    write(f"runs/{name}", "mine")
    before = contents("runs")

    assert f"{name}: is not from" in signdet.fails("report", "runs", "--figures", "svg", "--force")
    assert contents("runs") == before


def test_force_replaces_the_page_that_the_user_named(signdet):
    make_run()
    page = write("runs/report.html", "mine")

    assert "--force" in signdet.fails("report", "runs", "--out", page)
    signdet("report", "runs", "--figures", "svg", "--out", page, "--force")
    assert "<main>" in page.read_text()


def test_the_report_of_another_folder_is_replaced_only_with_force_and_then_whole(signdet):
    make_run()
    make_run(model="another")
    Path("runs").rename("first")
    make_run()
    options = "--out", "paper/r.html", "--figures", "svg"
    signdet("report", "first", *options)
    before = contents("paper")

    assert "made from another input" in signdet.fails("report", "runs", *options)
    assert contents("paper") == before

    signdet("report", "runs", *options, "--force")
    assert len(json_of("paper/r.json")["runs"]) == 1
    assert list(Path("paper/r-files").glob("study*")) == []


def test_a_report_that_does_not_fit_the_disk_leaves_the_old_one_whole():
    make_run()
    api.write_report("runs", "paper/r.html")
    before = contents("paper")
    make_run(model="another")  # so that all tables and figures get other names

    with full_disk(room=60_000), pytest.raises(OSError, match=r"r\.html"):
        api.write_report("runs", "paper/r.html", figures="svg")

    assert contents("paper") == before


def test_a_report_replaces_its_own_files_and_keeps_the_users(signdet):
    make_run()
    signdet("report", "runs", "--out", "paper/r.html")
    write("paper/r-files/notes.txt", "mine")
    write("paper/r-files/venn-1.pdf", "redrawn by hand")
    make_run([right + 1 for right in SIX], model="another")

    signdet("report", "runs", "--out", "paper/r.html", "--figures", "svg")

    assert len(json_of("paper/r.json")["runs"]) == 2
    kept = {
        path.name for path in Path("paper/r-files").glob("*") if path.suffix in (".pdf", ".txt")
    }
    assert kept == {"notes.txt", "venn-1.pdf"}


def test_an_edited_table_is_replaced_only_with_force(signdet):
    make_run()
    signdet("report", "runs", "--out", "paper/r.html")
    write("paper/r-files/accuracy.tex", "with my caption")
    make_run([right + 1 for right in SIX], seed=1)
    before = contents("paper")

    assert "accuracy.tex: was edited" in signdet.fails("report", "runs", "--out", "paper/r.html")
    assert contents("paper") == before
    signdet("report", "runs", "--out", "paper/r.html", "--force")
    assert "tabular" in Path("paper/r-files/accuracy.tex").read_text()


def test_wandb_options_without_wandb_are_refused(signdet):
    assert "--wandb" in signdet.fails("report", "runs", "--group", "g")


def test_the_table_after_a_job_loads_no_drawing_or_template_library():
    run = make_run()
    script = (
        "import sys, signdet; from signdet.report.contents import describe_run; "
        "print(describe_run(signdet.open_run(sys.argv[1])), *sys.modules)"
    )

    words = subprocess.check_output([sys.executable, "-c", script, run], text=True).split()

    assert "76.7" in words and {"matplotlib", "jinja2", "torch"}.isdisjoint(words)
