"""Repeated draws, other metrics than accuracy, one-class partitions, and the table for a paper."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import signdet as api
from signdet.core.errors import SigndetError
from tests.support.files import write
from tests.support.running import json_of, require, rows_of
from tests.support.runs import SIX, make_run


def draw(number, right, split="matched", **more):
    return make_run(right, split, split_settings={"seed": number}, **more)


@pytest.fixture
def report(signdet):
    def made(*options):
        text = signdet("report", "runs", "--figures", "svg", *options)
        return {**json_of("runs/report.json"), "text": text}

    return made


def test_draws_are_pooled_with_their_spread_and_a_person_counts_once(report):
    for number, (names, gain) in enumerate([("abcd", 10), ("cdef", 20), ("aefg", 30)]):
        draw(number, [60] * 4, names=names, overlap=0)
        draw(number, [60 + gain] * 4, names=names, overlap=1)

    found = report()

    (gap,), (_, shared) = found["gaps"], found["conditions"]
    assert (shared["condition"], shared["signers"]) == ("matched, overlap 1, 3 draws", 7)
    assert [one["accuracy"] for one in shared["draws"]] == pytest.approx([0.7, 0.8, 0.9])
    assert (shared["accuracy"], gap["points"]) == pytest.approx((0.8, 20))
    assert gap["points_ci"][0] < stats.t.interval(0.95, 2, 20, 10 / 3**0.5)[0]
    *_, row = rows_of("runs/report-files/draws.csv")
    assert (row["mean"], row["lowest"], row["highest"], row["SD"]) == (
        "+20.0",
        "+10.0",
        "+30.0",
        "10.0",
    )


def test_drawing_the_same_people_again_does_not_narrow_the_interval(report):
    draw(0, SIX)
    (once,) = report()["conditions"]
    for number in (1, 2):
        draw(number, SIX, seed=number)

    (thrice,) = report()["conditions"]

    assert len(thrice["runs"]) == 3 and thrice["accuracy_ci"] == pytest.approx(once["accuracy_ci"])


def test_a_split_seed_that_changes_nothing_is_no_further_evidence(report):
    for number in (0, 1):
        for seed in (0, 1):
            draw(number, [right + 4 * seed for right in SIX], "original", seed=seed)
        if number == 0:
            (once,) = report()["conditions"]

    assert report()["conditions"][0]["accuracy_ci"] == once["accuracy_ci"]


def test_each_draw_counts_once_however_many_seeds_it_has(report):
    for number, seed, right in ((0, 0, 60), (0, 1, 70), (1, 0, 85)):
        draw(number, [right] * 6, seed=seed)

    assert report()["conditions"][0]["accuracy"] == pytest.approx((0.65 + 0.85) / 2)


def test_matched_folds_add_up_to_one_effect(report):
    for fold, names in enumerate(("ab", "cd", "ef")):
        make_run((60, 60), "matched", names=names, overlap=0, folds=3, fold=fold)
        make_run((60 + 10 * fold,) * 2, "matched", names=names, overlap=1, folds=3, fold=fold)

    (gap,) = report()["gaps"]

    assert (gap["with"], gap["points"]) == ("matched, overlap 1, 3 folds", pytest.approx(10))
    assert gap["points_ci"]


def test_a_model_meets_the_baseline_draw_by_draw(report):
    for number, names in enumerate(("abc", "def")):
        draw(number, [60] * 3, names=names, model="old")
        draw(number, [70 + 10 * number] * 3, names=names, model="new")
    draw(2, [0] * 3, names="ghi", model="old")

    (contest,) = report("--baseline", "model=old")["baseline"]

    assert contest["accuracies"] == pytest.approx([0.75, 0.6])


@pytest.mark.parametrize(
    ("metric", "name", "values"),
    [  # Of 40 s of signing, 30 or 10 are found. The other 60 s are right.
        ("balanced_accuracy", "balanced accuracy", [(3 / 4 + 1) / 2, (1 / 4 + 1) / 2]),
        ("f1", "F1", [60 / 70, 20 / 50]),
        ("iou", "IoU", [3 / 4, 1 / 4]),
    ],
)
def test_gaps_are_taken_in_the_chosen_metric(report, metric, name, values):
    for overlap, right in ((0, 70), (1, 90)):
        make_run([right] * 12, "matched", names="abcdefghijkl", until=40, overlap=overlap)
    make_run([70] * 12, "matched", model="old", names="abcdefghijkl", until=40, overlap=1)

    found = report("--metric", metric, "--baseline", "model=old")

    (gap,), points = found["gaps"], 100 * (values[0] - values[1])
    assert (gap["metric"], gap["values"]) == (metric, pytest.approx(values))
    assert np.mean(gap["points_ci"]) == pytest.approx(points, abs=2)
    assert found["baseline"][1]["points"] == pytest.approx(points)
    assert f"overlap inflates {name}: the gap is +{points:.1f} points" in found["text"]
    low, high = found["conditions"][1][f"{metric}_ci"]
    cell = rows_of("runs/report-files/paper.csv")[0]["Matched, 100 % overlap"]
    assert cell == f"{100 * values[0]:.1f} [{100 * low:.1f}, {100 * high:.1f}]"
    assert f"{name}, %" in Path("runs/report-files/study1-overlap-1.svg").read_text()


def test_python_takes_the_metric_and_refuses_an_unknown_one():
    make_run()

    assert json_of(api.write_report("runs", metric="f1").with_suffix(".json"))["metric"] == "f1"
    with pytest.raises(SigndetError, match="metric is 'auroc'"):
        api.write_report("runs", metric="auroc")


def test_segments_are_scored_beside_frames(report):
    # Signing lasts until 50 s. One detection starts 10 s late, and the other 30 s.
    make_run((90, 70), fps=10)

    found = report()

    assert found["conditions"][0]["segments"] == {
        "labelled": 2,
        "detected": 2,
        "count_ratio": 1,
        "segment_f1": 1 / 2,
        "boundary_f1": pytest.approx(2 * 2 / 6),
    }
    (row,) = rows_of("runs/report-files/segments.csv")
    assert (row["frame F1"], row["segment F1"], row["boundary F1"]) == ("75.0", "50.0", "66.7")
    assert "boundary F1" in found["text"] and "boundary F1" in Path("runs/report.html").read_text()


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "f1"])
@pytest.mark.parametrize(("until", "mark"), [(0, "no signing"), (100, "only signing")])
def test_a_one_class_partition_is_marked_wherever_it_shows(report, metric, until, mark):
    for overlap in (0, 1):
        make_run(split="matched", until=until, overlap=overlap)

    found = report("--metric", metric)

    files = Path("runs/report-files")
    assert found["conditions"][0]["one_class"] == mark and mark in found["text"]
    for table in ("accuracy", "metrics", "segments", "signers", "statistics"):
        rows = [row for row in rows_of(files / f"{table}.csv") if row.get("partition") != "dev"]
        assert {row["one class"] for row in rows} == {mark}
    for figure in ("accuracy", "overlap", "signers"):
        assert "one class" in (files / f"{figure}-1.svg").read_text()
    assert rows_of(files / "paper.csv")[0]["Matched, 0 % overlap"].endswith("*")
    assert api.load_results("runs").query("partition == 'test'").one_class.all()


def test_models_on_other_draws_do_not_share_a_column(report):
    draw(0, SIX, "signer_independent", model="pose_lstm")
    draw(1, SIX, "signer_independent", model="vgg_rnn")

    report()

    first, second = rows_of("runs/report-files/paper.csv")
    assert (first["Model"], second["Model"]) == ("Pose LSTM", "VGG RNN")
    assert first["Signer-independent, split.seed=0"].startswith("76.7 [")
    assert first["Signer-independent, split.seed=1"] == "n/a"


def test_the_caption_names_the_seeds_and_the_folds(report):
    for seed in range(2):
        for fold, names in enumerate(("ab", "cd", "ef")):
            make_run((60, 70), seed=seed, names=names, folds=3, fold=fold)

    report()

    latex = Path("runs/report-files/paper.tex").read_text()
    assert "the mean over 2 training seeds" in latex and "Original: 3 folds." in latex


def test_the_table_for_a_paper_compiles_and_can_be_referred_to(report):
    require(shutil.which("pdflatex") and shutil.which("pdftotext"), "no pdflatex or pdftotext")
    for model in ("pose_lstm", r"50% \bad & $x"):
        for split in ("original", "signer_independent"):
            make_run(split=split, model=model)
    report()
    table = Path("runs/report-files/paper.tex").read_text()
    body = rf"{table} See Table \ref{{tab:paper-accuracy-here}}."
    write(
        "a.tex",
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}",
    )

    def output(*command):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    for _ in range(2):
        output("pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "a.tex")

    text = output("pdftotext", "-layout", "a.pdf", "-")
    assert "See Table 1." in text and r"50% \bad & $x" in text and text.count("76.7 [") == 4
    assert "Pose LSTM" in text and "Signer-independent" in text
