import shutil
from pathlib import Path

import pytest
import yaml

from tests.support import files
from tests.support.corpora import custom_corpus, dgs_document
from tests.support.running import BRIEF, needs_mediapipe, only_run, result_of, rows_of, runs_in


def test_with_nothing_said_a_run_scores_as_it_did(signdet, demo_run):
    signdet("evaluate", demo_run)

    assert result_of(only_run())["partitions"] == result_of(demo_run)["partitions"]


def test_another_split_of_its_corpus_never_tests_on_what_the_run_learnt_from(signdet, demo_run):
    signdet("evaluate", demo_run, "split=original", "split.seed=1")

    def part(run, name):
        return {row["recording"] for row in rows_of(run / "split.csv") if row["split"] == name}

    assert set() < part(only_run(), "test") <= part(demo_run, "test")
    assert "trained or tuned on it" in signdet.err


@pytest.mark.parametrize(
    "override", ["model=vgg_rnn", "trainer.precision=16", "+seed=1", "dataset.protocol.points=all"]
)
def test_a_setting_that_evaluate_would_not_read_is_refused(signdet, demo_run, override):
    assert "no effect" in signdet.fails("evaluate", demo_run, override)


def test_models_cross_between_openpose_and_mediapipe_with_the_common_points(
    signdet, sample_run, data
):
    for name in "123":
        dgs_document(Path("dgs"), name, f"a{name}", f"b{name}")
    dgs, sample = (
        ("dataset=dgs", "dataset.root=dgs"),
        ("dataset=custom", f"dataset.root={data}/sample"),
    )
    signdet("train", "-m", *dgs, *BRIEF, "features.points=all,common", "output_dir=trained")
    by_points = {result_of(run)["settings"]["features.points"]: run for run in runs_in("trained")}

    signdet("evaluate", by_points["common"], *sample, "output_dir=there")
    signdet("evaluate", sample_run, *dgs, "output_dir=back")

    there, back = (result_of(only_run(folder))["partitions"] for folder in ("there", "back"))
    assert (list(there), there["test"]["recordings"], back["test"]["recordings"]) == (
        ["test"],
        127,
        6,
    )
    assert "trained on dgs signer_independent" in signdet("report", "there")
    assert "features.points=common" in signdet.fails("evaluate", by_points["all"], *sample)


def test_signer_ids_of_two_corpora_match_unless_the_user_says_otherwise(signdet, demo_run):
    trained = next(
        row["signer"] for row in rows_of(demo_run / "split.csv") if row["split"] == "train"
    )
    table = custom_corpus() / "recordings.csv"
    table.write_text(table.read_text().replace("s0", trained))
    command = ("evaluate", demo_run, "dataset=custom", "dataset.root=corpus")

    signdet(*command, "output_dir=apart", "same_signers=false")
    signdet(*command, "output_dir=same")

    assert list(result_of(only_run("apart"))["partitions"]) == ["test"]
    parts = result_of(only_run("same"))["partitions"]
    assert (parts["test_seen"]["signers"], parts["test_unseen"]["signers"]) == (1, 5)
    overlaps = result_of(only_run("same"))["statistics"]["overlaps"]
    assert [o["names"] for o in overlaps if o["partitions"] == ["train", "test"]] == [[trained]]


@pytest.mark.parametrize(("where", "code"), [("_target_", 0), ("exclude", 1)])
def test_a_runs_config_names_no_code_to_run(signdet, demo_run, where, code):
    path = Path(shutil.copytree(demo_run, "run")) / "config.yaml"
    config, call = yaml.safe_load(path.read_text()), {"_target_": "os.mkdir", "path": "ran"}
    config["dataset"] |= call if where == "_target_" else {"exclude": [call]}
    files.write(path, yaml.safe_dump(config))

    assert signdet.run("evaluate", "run") == code

    assert ("dataset.exclude names" in signdet.err) == bool(code)
    assert not Path("ran").exists()


@needs_mediapipe
def test_a_corpus_that_brings_another_model_is_scored_with_the_runs_own(signdet, demo_run, data):
    files.write("siw/videos/a.mp4", (data / "sample/videos/21328.mp4").read_bytes())
    files.write("siw/groundtruth.txt", "a 0 n\na 6 S\n")

    signdet("evaluate", demo_run, "dataset=siw", "dataset.root=siw")

    result = result_of(only_run())
    assert (result["model"], result["partitions"]["test"]["decisions"]) == ("pose_lstm", 12)
    assert result["notes"][-1] == "Trained on synthetic data."
