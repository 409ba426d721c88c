"""What the report calls a user's classes, and when it shows the paper's figures."""

import json
from pathlib import Path

import pytest

import signdet as api
from signdet.report.contents import describe_run
from tests.support.running import json_of, rows_of
from tests.support.runs import make_run

OURS = {
    "model.name": "pose_lstm",
    "model._target_": "PoseLSTM",
    "features.name": "flow",
    "features._target_": "Flow",
    "dataset.name": "dgs",
    "dataset._target_": "DgsCorpus",
}
FILES = Path("runs/report-files")


def dgs_run(changes=None, split_settings=(), **fields):
    """The paper's model on the paper's corpus, but for the changes."""
    settings = OURS | (changes or {})
    folder = make_run(model="pose_lstm", settings=settings, split_settings=dict(split_settings))
    result = {**json_of(folder / "result.json"), "dataset": "dgs", **fields}
    (folder / "result.json").write_text(json.dumps(result))
    return folder


def report():
    return json_of(api.write_report("runs", figures="svg").with_suffix(".json"))


def test_the_papers_model_stands_beside_the_published_figures(signdet):
    dgs_run()

    text = signdet("report", "runs", "--figures", "svg")

    _, test = rows_of(FILES / "published.csv")
    assert (test["accuracy"], test["paper (accuracy)"]) == ("76.7", "87.81")
    assert (test["signers"], test["paper (signers)"]) == ("6", "121")
    assert "accuracy  paper  hours  paper  signers  paper" in text
    assert rows_of(FILES / "paper.csv")[0]["Model"] == "Pose LSTM"


@pytest.mark.parametrize(
    ("changes", "study", "row"),
    [
        ({"model._target_": "mine.Net"}, "dgs, mine.Net", "mine.Net"),
        ({"dataset._target_": "mine.Corpus"}, "mine.Corpus, pose_lstm", "Pose LSTM"),
        (
            {"features._target_": "mine.Wrists"},
            "dgs, pose_lstm, features.name=mine.Wrists",
            "Pose LSTM, features.name=mine.Wrists",
        ),
        (
            {"features._target_": "mine.Wrists", "features.name": "wrists"},
            "dgs, pose_lstm, features.name=wrists",
            "Pose LSTM, features.name=wrists",
        ),
    ],
)
def test_a_users_class_does_not_pass_for_ours(changes, study, row):
    run = dgs_run(changes)

    assert report()["conditions"][0]["study"] == study
    assert describe_run(api.open_run(run)).startswith(f"{study}\n")
    assert rows_of(FILES / "paper.csv")[0]["Model"] == row
    assert ("DGS Corpus" in (FILES / "paper.tex").read_text()) == study.startswith("dgs")
    assert not (FILES / "published.csv").exists()


def test_a_users_split_class_is_not_our_protocol():
    dgs_run(split_settings={"_target_": "mine.Scheme", "code": "abcdef12"})
    dgs_run(split="signer_independent")

    found = report()

    assert found["gaps"] == found["no_gaps"] == []
    assert list(rows_of(FILES / "paper.csv")[0])[2::2] == ["Signer-independent", "mine.Scheme"]
    assert {row["condition"] for row in rows_of(FILES / "published.csv")} == {"signer_independent"}


def test_a_users_model_is_selected_and_listed_by_its_own_name():
    dgs_run()
    dgs_run({"model._target_": "mine.Net"})

    page = api.write_report("runs", baseline="model=pose_lstm", figures="svg")

    (compared,) = json_of(page.with_suffix(".json"))["baseline"]
    assert (compared["model"], compared["baseline"]) == ("mine.Net", "dgs, pose_lstm")
    results = api.load_results("runs")
    assert set(results["model"]) == set(results["model.name"]) == {"mine.Net", "pose_lstm"}


def test_an_evaluation_names_the_classes_that_its_model_was_trained_with():
    trained = {f"trained.{key}": value for key, value in OURS.items()}
    theirs = {"model": "mine.Net", "dataset": "mine.Corpus", "split": "mine.Scheme"}
    trained |= {f"trained.{group}._target_": target for group, target in theirs.items()}
    dgs_run({**trained, "trained_on": "dgs original"}, kind="evaluate")

    (condition,) = report()["conditions"]

    assert condition["study"] == "dgs, mine.Net, trained on mine.Corpus mine.Scheme"
