"""What the user gave is used or refused. Only what they left alone comes from stored files."""

import json
import shutil
from importlib.resources import files
from pathlib import Path

import pytest
import yaml

import signdet as package
from signdet.config.composition import Composition, settle, settle_evaluation, with_start
from signdet.config.schema import TrainConfig
from signdet.runs.run import BUILTIN
from signdet.system.parts import OUR_CLASSES, targets_in
from tests.support.corpora import custom_corpus
from tests.support.files import write
from tests.support.running import BRIEF, json_of

CUSTOM = ("dataset=custom", "dataset.root=corpus")
CHOSEN = {"min_visibility": 0, "points": ["hands"], "estimation_fps": 10, "positions": True}


def settled(*overrides, config_dir=None):
    return settle(Composition.of("train", overrides, config_dir), TrainConfig)


def features_of(config):
    return {key: config.features.arguments[key] for key in CHOSEN}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Trained on features that its user chose."""
    folder = tmp_path_factory.mktemp("chosen")
    dataset = {"name": "custom", "root": custom_corpus(folder / "corpus")}
    places = {"data_dir": folder / "data", "output_dir": folder / "runs"}
    return package.train(*BRIEF, {"dataset": dataset, "features": CHOSEN, **places})


@pytest.fixture(params=["init_from", "prepared corpus"])
def source(request, run):
    """The overrides that name something stored with those features."""
    if request.param == "init_from":
        return "dataset=custom", f"dataset.root={run.result.corpus}", f"init_from={run.folder}"
    (prepared,) = run.folder.parents[1].glob("data/custom-*/flow-*")
    return "dataset=custom", f"dataset.root={prepared}"


def test_settings_that_the_user_left_alone_come_from_what_is_stored(source):
    assert features_of(settled(*source)) == CHOSEN


@pytest.mark.parametrize(
    ("override", "key", "value"),
    [
        ("features.min_visibility=0.9", "min_visibility", 0.9),
        ("features.min_visibility=0.5", "min_visibility", 0.5),
        ("features.points=common", "points", "common"),
        ("dataset.protocol.points=common", "points", "common"),
        ("features.estimation_fps=null", "estimation_fps", None),
        ("features={positions:false}", "positions", False),
        ("experiment=usual", "min_visibility", 0.5),
        ("features=own", "min_visibility", 0.5),
    ],
)
def test_a_given_setting_is_kept_even_if_it_is_the_default(source, override, key, value):
    write("mine/experiment/usual.yaml", "# @package _global_\nfeatures: {min_visibility: 0.5}")
    write("mine/features/own.yaml", "_target_: signdet.features.flow.Flow\nmin_visibility: 0.5")

    assert settled(*source, override, config_dir="mine").features.arguments[key] == value


def test_a_given_setting_that_a_corpus_without_raw_files_lacks_is_refused(signdet):
    custom_corpus()
    signdet("prepare", *CUSTOM, "features.min_visibility=0", "features.max_jump=null")
    shutil.rmtree("corpus")

    signdet("prepare", *CUSTOM)
    for command in ("prepare", "train"):
        assert "features" in signdet.fails(command, *CUSTOM, "features.min_visibility=0.9")


def test_settings_that_refer_to_a_stored_one_follow_it():
    custom_corpus()
    package.prepare(*CUSTOM, "model=pose_tcn", "features.fps=10", "features.symmetric=false")
    shutil.rmtree("corpus")

    model = settled(*CUSTOM, "model=pose_tcn").model.arguments

    assert (model["fps"], model["symmetric"]) == (10, False)


@pytest.mark.parametrize(
    ("command", "expected"),
    [("", 0), ("features.min_visibility=0", 0.5), ("experiment=lax", 0.5)],
    ids=["an old default", "typed then", "from a preset then"],
)
def test_resuming_takes_an_old_default_but_no_choice_of_another_run(run, command, expected):
    path = Path(shutil.copytree(run.folder, f"runs/{run.folder.name}"), "result.json")
    write(path, json.dumps(json_of(path) | {"command": f"signdet train {command}"}))
    typed = "features.points=[hands]", "features.estimation_fps=10", "features.positions=true"

    config = settled(*CUSTOM, *BRIEF, *typed, "resume=true")

    assert config.features.arguments["min_visibility"] == expected


@pytest.mark.parametrize("value", ["${oc.env:HOME}", {"_target_": "os.mkdir", "path": "ran"}])
def test_a_stored_setting_can_neither_read_the_environment_nor_name_code(run, value):
    path = Path(shutil.copytree(run.folder, "theirs"), "detector.json")
    stored = json_of(path)
    stored["features"]["points"] = value
    write(path, json.dumps(stored))

    assert features_of(settled("init_from=theirs")) == CHOSEN | {"points": "common"}


def test_saying_how_to_read_the_labels_keeps_a_runs_own_corpus_and_split(run):
    config = settle_evaluation(run, ["dataset.complete=true"], None)

    assert config.dataset.arguments["root"] == run.result.corpus
    assert config.dataset.arguments["complete"] is True
    assert config.split.arguments["path"] == str(run.folder / "split.csv")


def test_the_table_of_our_classes_has_those_that_our_configs_name():
    paths = Path(str(files("signdet.conf") / "train.yaml")).parent.rglob("*.yaml")
    configs = (yaml.safe_load(path.read_bytes()) or {} for path in paths)
    named = {target for one in configs for target in targets_in({**one, "hydra": None})}

    ours = {target for target in named if target.startswith("signdet.")}
    assert ours == {f"{module}.{name}" for name, module in OUR_CLASSES.items()}


@pytest.mark.parametrize("starts", ["builtin,null", "null,builtin", "'~/builtin'"])
def test_a_sweep_with_and_without_a_start_has_the_model_of_that_start(starts, monkeypatch):
    monkeypatch.setenv("HOME", str(BUILTIN.parent))
    given = f"init_from={starts}"

    assert with_start([given], None) == [given, "model=pose_tcn", "features=kinematics"]
