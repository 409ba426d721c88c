import json
import os
import re
import shlex
import shutil
import site
import subprocess
import sys

import pytest

from tests.support.files import skeleton, write, write_pose
from tests.support.running import REPOSITORY, TINY, json_of, only_run, result_of, rows_of, runs_in


def call(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment that has the wheel, and cannot see the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    copy, env, python = folder / "copy", folder / "env", (sys.executable, "-m")
    for name in ("src", "conf"):
        litter = shutil.ignore_patterns("__pycache__", "*.egg-info")
        shutil.copytree(REPOSITORY / name, copy / name, ignore=litter)
    for name in ("pyproject.toml", "README.md", "LICENSE", "LICENSE-WEIGHTS"):
        shutil.copy(REPOSITORY / name, copy)
    call(*python, "build", "--wheel", "--no-isolation", "--outdir", folder, copy)
    modules = {path.relative_to(copy / "src") for path in (copy / "src/signdet").rglob("*.*")}
    shutil.rmtree(copy)
    call(*python, "venv", "--without-pip", env)
    install = ("install", "--no-deps", "--no-index", *folder.glob("*.whl"))
    call(*python, "pip", "--python", env / "bin/python", *install)
    (packages,) = env.glob("lib/*/site-packages")
    # A path file lends the dependencies, but not the hook that finds the checkout.
    write(packages / "dependencies.pth", os.linesep.join(site.getsitepackages()))
    assert [path for path in modules if not (packages / path).exists()] == []
    where = call(env / "bin/python", "-c", "import signdet.conf as c; print(c.__file__)")
    assert str(packages) in where
    return env / "bin/signdet"


def test_with_only_the_wheel_a_labs_project_trains_evaluates_and_predicts(installed):
    shutil.copytree(REPOSITORY / "examples/lab", "mine")
    for number, signer in enumerate("abcdef"):
        signing = [(1, 3 + number / 2)]
        points = skeleton(8, signing=signing, x=300 + number)
        points[:, [4, 7]] = points[:, [116, 95]]  # the wrists go with the hands
        write_pose(f"studio/{signer}/take.pose", points)
        write(f"studio/{signer}/take.json", json.dumps(signing))
    text = (REPOSITORY / "docs/own-parts.md").read_text().replace("\\\n", "")
    train, *others = map(
        shlex.split, "".join(re.findall(r"```sh\n(.*?)```", text, re.S)).splitlines()
    )

    call(installed, *train[1:], "datamodule.min_steps=8", "workers=1")
    run = only_run("runs/lab")
    for words in others:
        call(installed, *(run if word == "RUN" else word for word in words[1:]))

    tested = {row["signer"] for row in rows_of(run / "split.csv") if row["split"] == "test"}
    assert tested == {"a", "f"} and result_of(run)["partitions"]["test"]["accuracy"] > 0.9
    assert json_of(run / "detector.json")["input_size"] == 4
    assert sum(bool(row["lab/weight_norm"]) for row in rows_of(*run.glob("logs/*/*.csv"))) == 4
    (segment,) = json_of("take.json")["segments"]
    assert (segment["start"], segment["end"]) == pytest.approx((1, 3), abs=0.3)
    assert (
        result_of(only_run("runs/again"))["partitions"]["test"]
        == result_of(run)["partitions"]["test"]
    )


def test_with_only_the_wheel_a_users_model_trains_reports_and_predicts(installed):
    shutil.copytree(REPOSITORY / "examples/own_model", "mine")

    call(installed, "train", "-m", "--config-dir", "mine", *TINY, "model=pose_lstm,conv")
    call(installed, "report", "runs", "--baseline", "model=pose_lstm")
    own = ("--trust", "conv_detector.ConvDetector", "--config-dir", "mine")
    call(
        installed,
        "predict",
        runs_in("runs")[0],
        write_pose("a.pose", skeleton()),
        "--out",
        "a.json",
        *own,
    )

    (contest,) = json_of("runs/report.json")["baseline"]
    accuracies = [result_of(run)["partitions"]["test"]["accuracy"] for run in runs_in("runs")]
    assert contest["model"] == "conv" and len(contest["points_ci"]) == 2
    assert abs(contest["points"] - 100 * (accuracies[0] - accuracies[1])) < 1e-9
    assert len(json_of("a.json")["probabilities"]) == 50


def test_a_model_with_the_wrong_shape_fails_before_training(signdet):
    example = (REPOSITORY / "examples/own_model/conv_detector.py").read_text()
    write("mine/wrong_shape.py", example.replace("[:, 0]", ""))
    write("mine/model/wrong.yaml", "_target_: wrong_shape.ConvDetector")

    message = signdet.fails("train", "--config-dir", "mine", "model=wrong", *TINY)

    assert "returned (7, 1, 250) for features of shape (7, 250, 48)" in message
    assert "shape (7, 250)" in message
    assert not (only_run() / "checkpoints").exists()
