import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

from tests.support.files import skeleton, write, write_pose
from tests.support.running import REPOSITORY, TINY, json_of, only_run, result_of, runs_in


def call(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_with_only_the_wheel_a_users_model_trains_reports_and_predicts():
    for name in ("src", "conf"):
        shutil.copytree(
            REPOSITORY / name,
            f"copy/{name}",
            ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"),
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, "copy")
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", "copy")
    modules = {path.relative_to("copy/src") for path in Path("copy/src/signdet").rglob("*.*")}
    shutil.rmtree("copy")
    call(sys.executable, "-m", "venv", "--without-pip", "env")
    call(
        sys.executable,
        "-m",
        "pip",
        "--python",
        "env/bin/python",
        "install",
        "--no-deps",
        "--no-index",
        *Path("dist").iterdir(),
    )
    (packages,) = Path("env").glob("lib/*/site-packages")
    # A path file lends the dependencies, but not the hook that finds the checkout.
    write(packages / "dependencies.pth", os.linesep.join(site.getsitepackages()))
    shutil.copytree(REPOSITORY / "examples/own_model", "mine")
    signdet = Path("env/bin/signdet").resolve()

    call(signdet, "train", "-m", "--config-dir", "mine", *TINY, "model=pose_lstm,conv")
    call(signdet, "report", "runs", "--baseline", "model=pose_lstm")
    own = ("--trust", "conv_detector.ConvDetector", "--config-dir", "mine")
    call(
        signdet,
        "predict",
        runs_in("runs")[0],
        write_pose("a.pose", skeleton()),
        "--out",
        "a.json",
        *own,
    )

    assert [path for path in modules if not (packages / path).exists()] == []
    assert str(packages) in call(
        "env/bin/python", "-c", "import signdet.conf as c; print(c.__file__)"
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
