import json
import shlex
import shutil
import subprocess
import sys
from inspect import signature
from pathlib import Path

import hydra
import numpy as np
import pytest
from matplotlib.figure import Figure

import signdet as package
from signdet.config.composition import compose
from signdet.config.overrides import as_words
from signdet.features.backbone import Backbone
from signdet.features.flow import Flow
from tests.support.files import skeleton, write, write_pose
from tests.support.running import REPOSITORY, SMALL_DEMO, TINY, only_run, result_of
from tests.support.runs import make_run


def test_importing_signdet_loads_nothing_else():
    code = "import sys; had = set(sys.modules); import signdet; print(*set(sys.modules) - had)"

    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"signdet"}


def test_python_and_the_command_that_it_records_give_one_run(signdet):
    run = package.train(*TINY, {"split": "original", "output_dir": Path("a b")})

    signdet(*shlex.split(run.result.command)[1:], "resume=true")
    assert "finished already" in signdet.err
    signdet("train", *TINY, "split=original")
    assert result_of(only_run())["partitions"] == result_of(run.folder)["partitions"]
    assert package.open_run(run.folder).result == run.result


def test_a_dict_of_overrides_arrives_as_the_values_that_it_holds():
    exclude = ["007", "1_2", "null", "a, b", "it's", "Zoë", "back\\"]
    given = {
        "dataset": {"name": "custom", "root": Path("my corpus=1, ä"), "exclude": exclude},
        "optimizer.lr": np.float64(1e-5),
        "features": {"max_jump": None, "positions": True, "points": ("body/left_wrist", "face")},
        "split.ratios": np.array([8, 1, 1]),
        "trainer": {"max_steps": 3, "precision": "32"},
        "+callbacks.mine": {"_target_": "a.B", "options": [{"x": "1"}], "none": {}},
    }

    values = compose("train", as_words([given, "seed=4"]))

    dataset, features = values["dataset"], values["features"]
    assert (dataset["name"], dataset["exclude"]) == ("custom", exclude)
    assert dataset["root"] == str(Path.cwd() / "my corpus=1, ä")
    assert (features["max_jump"], features["positions"]) == (None, True)
    assert features["points"] == ["body/left_wrist", "face"]
    assert (values["optimizer"]["lr"], values["split"]["ratios"]) == (1e-5, [8, 1, 1])
    assert (values["trainer"]["max_steps"], values["trainer"]["precision"]) == (3, "32")
    assert (values["callbacks"]["mine"], values["seed"]) == (given["+callbacks.mine"], 4)


@pytest.mark.parametrize("partition", ["dev", "test", "test_seen", "test_unseen"])
def test_frames_give_back_the_partitions_accuracy(demo_run, partition):
    run = package.open_run(demo_run)

    frames, metrics = run.frames(partition), run.result.partitions[partition]

    assert list(frames) == ["recording", "signer", "time", "label", "probability"]
    right = (frames.probability >= 0.5) == (frames.label == "signing")
    assert (right.mean(), frames.signer.nunique()) == (
        pytest.approx(metrics.accuracy),
        metrics.signers,
    )
    np.testing.assert_allclose(frames.time[:150], np.arange(150) / 25)


def test_results_have_a_row_for_each_finished_run_and_partition():
    make_run([60] * 6, settings={"optimizer.lr": 0.1})
    make_run([80] * 6, "matched", seed=1, overlap=0.5)
    write("runs/broken/result.json", "{")

    results = package.load_results("runs").sort_values("seed")

    assert results.accuracy.tolist() == pytest.approx([0.6, 0.8])
    assert results[["split", "partition"]].values.tolist() == [
        ["original", "test"],
        ["matched", "test"],
    ]
    assert (results["optimizer.lr"].iloc[0], results["split.overlap"].iloc[1]) == (0.1, 0.5)
    assert (results.accuracy_ci_low < results.accuracy).all()


def test_a_users_model_trains_evaluates_and_loads_from_its_folder(monkeypatch):
    shutil.copytree(REPOSITORY / "examples/own_model", "my models")
    monkeypatch.delitem(sys.modules, "conv_detector", raising=False)
    own = {"config_dir": "my models", "trust": "conv_detector.ConvDetector"}

    run = package.train(*TINY, "model=conv", config_dir="my models")
    again = package.evaluate(run, "output_dir=again", **own)

    assert again.result.partitions["test"] == run.result.partitions["test"]
    prediction = package.load(run, **own)(write_pose("a.pose", skeleton()))
    assert isinstance(prediction.plot(), Figure) and "my models" not in "".join(sys.path)


def test_score_prepare_report_and_plots(capfd):
    write("t.csv", "recording,signer,seconds,split\na,x,10,test\n")
    write("l.csv", "recording,start,end,label\na,0,5,signing\n")
    write("p.csv", "recording,start,end\na,1,5\n")

    run = package.score("p.csv", labels="l.csv", table="t.csv", out="runs/r", model="m")

    assert run.result.partitions["test"].accuracy == pytest.approx(0.9)
    assert (
        package.write_report("runs") == Path("runs/report.html")
        and Path("runs/report.json").exists()
    )
    assert package.plot_recording(run).axes[0].get_title("left").startswith("a of x: 90.0 %")
    assert {"accuracy-1", "timeline-1"} <= package.plot_results("runs").keys()
    assert len(package.prepare(*SMALL_DEMO).recordings) == 12 * 4 + 24
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: package.train("seed=0,1"), "seed=0,1 asks for a sweep"),
        (lambda: package.train("search=optuna"), "ask for a search"),
        (lambda: package.train("experiment=paper_dgs"), "sweep over split"),
        (lambda: package.train("hydra/launcher=joblib"), "only starts the jobs of a sweep"),
        (lambda: package.prepare("shards=2", "shard=range(0,2)"), "asks for a sweep"),
        (lambda: package.train(["seed=1"]), "is no override"),
        (lambda: package.train({"seed": {1, 2}}), "which a config cannot hold"),
        (lambda: package.train("+lr=1"), "Nothing reads"),
        (lambda: package.train(config_dir="gone"), "no such folder"),
        (lambda: package.open_run(make_run()).frames("train"), "Name one of test"),
        (lambda: package.plot_recording(make_run(), "z"), "no scores for 'z'"),
        (lambda: package.score("p", labels="l", table="t", out="o", seed="x"), "seed is 'x'"),
    ],
)
def test_a_mistake_raises_our_error(call, message):
    with pytest.raises(package.SigndetError, match=message):
        call()


def test_a_caller_that_uses_hydra_keeps_its_own():
    write("conf/theirs.yaml", "answer: 42")

    with hydra.initialize_config_dir(str(Path("conf").resolve()), version_base="1.3"):
        package.prepare(*SMALL_DEMO)

        assert hydra.compose("theirs").answer == 42


STATE = """
import ctypes, json, logging, os, random, signal, sys, warnings
import numpy, torch, pytorch_lightning, sklearn, wandb, signdet

def from_the_system():  # whether glibc still maps a large block on its own
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    return libc.malloc(2**28) % 4096 == 16

def state():
    loggers = [logging.getLogger(name) for name in ("", "signdet", "pytorch_lightning")]
    return {
        "allocator": from_the_system(),
        "environment": dict(os.environ),
        "logging": [(one.level, one.propagate, len(one.handlers)) for one in loggers],
        "random": [random.getstate(), numpy.random.get_state()[1].tolist()],
        "torch's random": torch.get_rng_state().tolist(),
        "torch": [torch.are_deterministic_algorithms_enabled(), torch.get_num_threads()],
        "signals": [str(signal.getsignal(one)) for one in (signal.SIGINT, signal.SIGTERM)],
        "rest": [sys.path.copy(), sys.argv.copy(), os.getcwd(), len(warnings.filters)],
    }

before = state()
run = signdet.train(*sys.argv[1:], "logger=wandb")
signdet.evaluate(run)
signdet.load(run)
print(json.dumps([name for name, value in state().items() if value != before[name]]))
"""


def test_a_job_leaves_the_callers_process_as_it_found_it():
    output = subprocess.check_output([sys.executable, "-c", STATE, *TINY], text=True)

    assert json.loads(output) == []


@pytest.mark.parametrize(("extractor", "choice"), [(Flow, "flow"), (Backbone, "vgg")])
def test_a_subclass_of_an_extractor_inherits_the_defaults_of_its_yaml(extractor, choice):
    values = compose("prepare", [f"features={choice}"])["features"]
    defaults = {name: own.default for name, own in signature(extractor).parameters.items()}

    assert defaults.items() <= values.items()
