"""A caveat stands at its number in every medium, and at no other number."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

import signdet as api
from signdet.report.contents import describe_run, describe_sweep
from signdet.report.dashboard import run_media
from signdet.report.plots import render, venn
from signdet.splits.audit import Item, audit
from tests.support.running import json_of, rows_of, wandb_runs
from tests.support.runs import make_run

UNCHECKED = "Footage <b>50% unchecked</b>."
CONSTANT = "Always one answer."
FILES = Path("runs/report-files")


def run_with(caveats, right, **more):
    """Six signers who each have `right` per cent right, in a matched split."""
    folder = make_run([right] * 6, "matched", **more)
    result = {**json_of(folder / "result.json"), "caveats": {"test": caveats}}
    (folder / "result.json").write_text(json.dumps(result))
    return api.open_run(folder)


@pytest.fixture
def runs():
    return [run_with([UNCHECKED], 60, overlap=0), run_with([], 90, overlap=1)]


def test_after_a_job_and_after_a_sweep(runs):
    alone, sweep = describe_run(runs[0]), describe_sweep(Path("runs"), runs)

    for text in (alone, sweep):
        assert "60.0 (a)" in text and f"\n(a) {UNCHECKED}\n" in text
    assert " 90.0 " in sweep and "90.0 (a)" not in sweep
    assert "(a)" not in describe_run(runs[1])


def test_in_the_report_and_in_all_that_rests_on_the_number(signdet, runs, open_page):
    text = signdet("report", "runs", "--figures", "svg")

    attributed = f"matched, overlap 0: {UNCHECKED}"
    report = json_of("runs/report.json")
    (answer,), (gap,) = report["answers"], report["gaps"]
    assert "+30.0 points* (p <" in answer and answer.endswith(f".\n* {attributed}")
    assert gap["caveats"] == [attributed]
    assert [one.get("caveats") for one in report["conditions"]] == [[UNCHECKED], None]
    by_run = [run["partitions"]["test"].get("caveats") for run in report["runs"]]
    assert sorted(by_run, key=bool) == [None, [UNCHECKED]]
    assert "60.0 (a)" in text and "+30.0 (a)" in text and f"(a) {attributed}" in text

    page = open_page(Path("runs/report.html"))
    cells = page.locator("td").all_text_contents()
    assert {"60.0 (a)", "+30.0 (a)", "90.0"} <= set(cells) and "90.0 (a)" not in cells
    assert f"(a) {UNCHECKED}" in page.locator(".note").all_text_contents()

    tables = "accuracy gaps metrics segments errors worst signers statistics paper"
    for table in tables.split():
        latex = (FILES / f"{table}.tex").read_text()
        assert " (a) " in latex.partition(r"\midrule")[2] and r"50\% unchecked" in latex
    for figure in (
        "gaps-1",
        "calibration-1",
        "accuracy-1",
        "overlap-1",
        "signers-1",
        "venn-1",
        "timeline-1",
    ):
        assert (FILES / f"{figure}.svg").read_text().count("(a)") == 2, figure
    assert "(a)" not in (FILES / "venn-2.svg").read_text()


def test_in_csv_a_number_stays_a_number_and_its_caveats_follow_it(signdet, runs):
    signdet("report", "runs", "--figures", "svg")

    marked, plain = rows_of(FILES / "accuracy.csv")
    assert (marked["accuracy"], marked["caveats"]) == ("60.0", f"(a) {UNCHECKED}")
    assert (plain["accuracy"], plain["caveats"]) == ("90.0", "")
    assert list(marked).index("caveats") == list(marked).index("accuracy") + 1
    (paper,) = rows_of(FILES / "paper.csv")
    assert paper["Matched, 0 % overlap"].endswith("] (a)") and UNCHECKED in paper["caveats"]
    assert paper["Matched, 100 % overlap"].endswith("]")


def test_in_python(runs):
    results = api.load_results("runs").set_index("split.overlap")

    assert results.caveats.to_dict() == {0: UNCHECKED, 1: ""}
    assert "60.0 % (a)" in api.plot_recording(runs[0]).axes[0].get_title("left")


def test_in_wandb(signdet, runs):
    media = run_media(runs[0])
    signdet("report", "runs", "--figures", "svg", "--wandb")

    table = media["tables/accuracy"]
    (row,) = (dict(zip(table.columns, cells, strict=True)) for cells in table.data)
    assert (row["accuracy"], row["caveats"]) == (60, f"(a) {UNCHECKED}")
    assert media["test/caveats"] == UNCHECKED and "test/caveats" not in run_media(runs[1])
    (summary,) = wandb_runs("runs")
    assert "points*" in summary["metrics"]["answer"] and UNCHECKED in summary["metrics"]["answer"]


def test_a_caveat_of_some_seeds_marks_their_mean_and_says_how_many():
    seeds = [[UNCHECKED], [UNCHECKED, CONSTANT], [UNCHECKED]]
    runs = [run_with(caveats, 60 + 10 * seed, seed=seed) for seed, caveats in enumerate(seeds)]

    text = describe_sweep(Path("runs"), runs)

    assert "70.0 (a, b)" in text and f"(a) {UNCHECKED}\n(b) In 1 of 3 runs: {CONSTANT}" in text


def test_a_gap_has_no_caveat_of_a_seed_that_it_does_not_use(runs):
    run_with([CONSTANT], 90, overlap=1, seed=1)

    (gap,) = json_of(api.write_report("runs", figures="svg").with_suffix(".json"))["gaps"]

    assert gap["caveats"] == [f"matched, overlap 0: {UNCHECKED}"]


def test_against_a_baseline_each_score_has_its_own_and_the_difference_both(signdet):
    run_with([CONSTANT], 60, model="old")
    run_with([UNCHECKED], 90, model="new")

    text = signdet("report", "runs", "--figures", "svg", "--baseline", "model=old")

    row, *notes = text.partition("Against the baseline")[2].splitlines()[3:6]
    assert " ".join(row.split()).count("90.0 (a) 60.0 (b) +30.0 (a, b)") == 1
    assert notes == [f"(a) here, new: {UNCHECKED}", f"(b) here, old: {CONSTANT}"]


@pytest.mark.parametrize(("signer", "shared"), [("b", "0"), (None, "? (a)")])
def test_the_venn_diagram_shows_no_zero_that_unknown_signers_could_hide(signer, shared):
    rows = [("r1", "a", "train"), ("r2", signer, "train"), ("r3", "c", "test")]

    figure = venn(audit(Item(*row, None) for row in rows), "")

    assert figure.axes[0].texts[-1].get_text() == shared
    assert (b"could hide an overlap" in render(figure, "svg")) == (signer is None)


def test_a_report_goes_to_wandb_after_the_caller_has_changed_folders(signdet, demo_run):
    for name in ("first", "second"):
        shutil.copytree(demo_run, f"{name}/runs/one")
        with chdir(name):
            signdet("report", "runs", "--figures", "svg", "--wandb")

    assert [run["exit"] for run in wandb_runs("second")] == [0]
