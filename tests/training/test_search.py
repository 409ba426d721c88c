"""A search ranks its trials by dev, and cannot touch the test set."""

import re
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from signdet import open_run
from signdet.core.errors import SigndetError
from tests.support.files import write
from tests.support.running import (
    BRIEF,
    REPOSITORY,
    TINY,
    finish,
    json_of,
    only_run,
    result_of,
    rows_of,
    runs_in,
    start,
    wandb_runs,
)

SEARCH = ("train", "search=optuna")


def test_six_trials_on_the_sample_hold_no_test_score_and_the_winner_can_be_tested(signdet, data):
    sample = ("dataset=custom", f"dataset.root={data}/sample", *BRIEF)

    shown = signdet(*SEARCH, "hydra.sweeper.n_trials=6", *sample)

    trials = runs_in("runs")
    objectives = sorted((result_of(run)["objective"] for run in trials), reverse=True)
    assert len(set(objectives)) == 6
    for run in trials:
        rows = rows_of(run / "split.csv")
        dev = {row["recording"] for row in rows if row["split"] == "dev"}
        assert set(open_run(run).scores()) == dev and set(result_of(run)["partitions"]) == {"dev"}
        assert "test/" not in (run / "logs/version_0/metrics.csv").read_text()
    assert re.findall(r"^\d .* (0\.\d{4})$", shown, re.M) == [f"{o:.4f}" for o in objectives]
    assert "To train and test the first" in signdet("report", "runs")
    (search,) = json_of("runs/report.json")["searches"]
    assert [trial["objective"] for trial in search["trials"]] == objectives

    signdet(*shlex.split(search["command"])[1:])

    (winner,) = set(runs_in("runs")) - set(trials)
    assert result_of(winner)["objective"] == objectives[0]
    assert "test" in result_of(winner)["partitions"]


def test_a_search_by_loss_looks_for_the_lowest_in_the_users_own_space(signdet):
    write("mine/search_space/wide.yaml", "# @package hydra.sweeper.params\nseed: range(0, 99)")
    settings = ("--config-dir", "mine", "search_space=wide", "early_stopping.monitor=loss")

    signdet(*SEARCH, "hydra.sweeper.n_trials=2", *TINY, *settings)

    results = [result_of(run) for run in runs_in("runs")]
    (path,) = Path().glob("runs/.sweeps/*/optimization_results.yaml")
    assert f"best_value: {min(result['objective'] for result in results)}" in path.read_text()
    assert {result["settings"]["model.hidden_size"] for result in results} == {64}
    assert len({result["seed"] for result in results}) == 2


def test_a_search_refuses_to_test_and_fails_if_all_its_trials_do(signdet):
    assert signdet.run(*SEARCH, "hydra.sweeper.n_trials=2", *TINY, "test=true") == 1

    assert "Every trial failed" in signdet.err and "must not see the test set" in signdet.err
    assert not Path("data").exists()


def test_a_search_goes_on_after_a_trial_that_fails(signdet):
    signdet.run(*SEARCH, "hydra.sweeper.n_trials=4", *TINY, "model.hidden_size=choice(0,8)")

    statuses = [result_of(run)["status"] for run in runs_in("runs")]
    assert len(statuses) == 4 and set(statuses) == {"failed", "finished"}
    assert "Trials on" in signdet.out


def test_an_untested_run_gives_no_test_frames(signdet):
    signdet("train", *TINY, "test=false")

    with pytest.raises(SigndetError, match="test"):
        open_run(only_run()).frames("test")


def test_a_parallel_sweep_prints_a_line_for_each_job_and_one_table():
    shown = finish(start("train", "-m", "hydra/launcher=joblib", *TINY, "seed=0,1"))

    assert len(re.findall(r"^Job \d .* is done\.$", shown, re.M)) == 2
    assert shown.count("Accuracy by condition") == 1 and "Epoch" not in shown and "\r" not in shown
    assert all("Epoch 2" in log.read_text() for log in Path().glob("runs/.sweeps/*/job-?.log"))
    assert len(list(Path().glob("runs/.sweeps/*/job-?.log"))) == 2


def test_the_documented_agents_command_logs_the_metric_that_it_optimises(signdet, monkeypatch):
    text = (REPOSITORY / "docs/recipes.md").read_text()
    sweep = yaml.safe_load(re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)[-1])
    drawn = {key: bounds["max"] for key, bounds in sweep["parameters"].items()}
    # What an agent gives each of its commands.
    write("drawn.yaml", yaml.safe_dump({key: {"value": value} for key, value in drawn.items()}))
    agents = {"SWEEP_ID": "sweep1", "RUN_ID": "trial1", "SWEEP_PARAM_PATH": "drawn.yaml"}
    for name, value in agents.items():
        monkeypatch.setenv(f"WANDB_{name}", value)

    finish(start(*sweep["command"][1:-1], *(f"{k}={v}" for k, v in drawn.items()), *TINY))

    (logged,), result = wandb_runs("runs"), result_of(only_run())
    assert logged["id"] == "trial1"
    assert logged["metrics"][sweep["metric"]["name"]] == result["objective"]
    assert not any(name.startswith("test") for name in [*logged["metrics"], *result["partitions"]])


def test_a_study_is_kept_in_the_storage_that_the_user_names(signdet):
    signdet(*SEARCH, "hydra.sweeper.n_trials=1", "hydra.sweeper.storage=sqlite:///study.db", *TINY)

    with closing(sqlite3.connect("study.db")) as study:
        values = study.execute("select value from trial_values").fetchall()
    assert values == [(result_of(only_run())["objective"],)]
