"""Features in pairs, since most faults come from two that are used together.

Every value of each factor meets every value of each other factor in at least one case.
"""

import random
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest
from pympi import Eaf
from pytorch_lightning import Callback

from signdet.evaluation.scores import read_scores
from tests.support import files
from tests.support.running import json_of, only_run, result_of, rows_of

FACTORS = {
    "model": ["pose_lstm", "pose_tcn", "vgg_rnn"],
    "features": ["flow", "kinematics"],
    "split": ["signer_independent", "matched", "original", "by_time"],
    "init_from": ["nothing", "the same split", "another split"],
    "workers": [0, 1],
    "resuming": [False, True],
    "people": ["one", "all", "crop"],
    "output": ["json", "csv", "eaf", "folder"],
}
SPLITS = {"matched": ["split.overlap=0"]}
INDEPENDENT = {"signer_independent", "matched"}
SMALL = {
    "pose_lstm": ["model.hidden_size=4"],
    "pose_tcn": ["model.channels=4"],
    "vgg_rnn": ["model.hidden_size=4", "model.dense_size=4", "datamodule.segment_frames=5"],
}
SECONDS, SIGNING, NOBODY = 8, [(0.4, 1.2), (2, 5), (5.6, 6), (7, 7.6)], (3, 4)


def pairs_of(case):
    return set(combinations(case.items(), 2))


def covering_cases(seed):
    """Of some random cases, take the one with the most new pairs, until none is left."""
    draw, cases = random.Random(seed), []
    left = {
        ((one, first), (other, second))
        for one, other in combinations(FACTORS, 2)
        for first, second in product(FACTORS[one], FACTORS[other])
    }
    while left:
        tried = [{name: draw.choice(own) for name, own in FACTORS.items()} for _ in range(300)]
        cases.append(max(tried, key=lambda case: len(pairs_of(case) & left)))
        left -= pairs_of(cases[-1])
    return cases


class InterruptOnce(Callback):
    def on_train_epoch_start(self, trainer, task):
        if trainer.current_epoch == 1 and not Path("interrupted").exists():
            Path("interrupted").touch()
            raise KeyboardInterrupt


def person(x):
    """They leave the picture in the middle of their signing."""
    points = files.skeleton(SECONDS, signing=SIGNING, x=x)
    points[:, [4, 7]] = points[:, [116, 95]]  # the wrists go with the hands
    points[25 * NOBODY[0] : 25 * NOBODY[1]] = 0
    return points


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Ten signers with two recordings each."""
    root, names = tmp_path_factory.mktemp("pairs"), [f"r{number}" for number in range(20)]
    for number, name in enumerate(names):
        files.write_pose(root / f"{name}.pose", person(300 + number))
    rows = [f"{name},s{number // 2},{name}.pose\n" for number, name in enumerate(names)]
    labels = [f"{name},{start},{end},signing\n" for name in names for start, end in SIGNING]
    files.write(root / "recordings.csv", "".join(["recording,signer,pose\n", *rows]))
    files.write(root / "labels.csv", "".join(["recording,start,end,label\n", *labels]))
    return ["dataset=custom", f"dataset.root={root}", f"data_dir={root}/data"]


def signers(run, *partitions):
    return {row["signer"] for row in rows_of(run / "split.csv") if row["split"] in partitions}


def train(signdet, corpus, case):
    """The run, and the runs that its weights were trained in. A leak may be refused instead."""
    command = [
        *("train", *corpus, f"model={case['model']}", f"features={case['features']}"),
        *(*SMALL[case["model"]], "trainer.max_epochs=2", "datamodule.min_steps=3"),
        *(f"split={case['split']}", *SPLITS.get(case["split"], ())),
    ]
    earlier = []
    if case["init_from"] != "nothing":
        another = [] if case["init_from"] == "the same split" else ["split=signer_independent"]
        kept = [word for word in command if not (another and word.startswith("split"))]
        signdet(*kept, *another, *(["split.seed=5"] if another else []), "output_dir=earlier")
        earlier.append(only_run("earlier"))
        command.append(f"init_from={earlier[0]}")
    command.append(f"datamodule.num_workers={case['workers']}")
    if case["resuming"]:
        command += [f"+callbacks.stop._target_={__name__}.InterruptOnce", "resume=true"]
        assert signdet.run(*command) in (1, 130)
    if signdet.run(*command) == 0:
        assert not case["resuming"] or "Resuming after epoch 1" in signdet.err
        return only_run("runs"), [*earlier, only_run("runs")]
    assert case["init_from"] == "another split" and "Traceback" not in signdet.err, signdet.err
    assert "trained" in signdet.err
    return earlier[0], earlier


def predict(signdet, run, case):
    """The segments of each person, with settings that would mark every moment."""
    people = [person(250), person(900)][: 1 if case["people"] == "one" else 2]
    source = files.write_pose("in/talk.pose", np.stack(people, axis=1))
    choice = {"one": [], "all": ["--people", "all"], "crop": ["--crop", "right"]}[case["people"]]
    kind = case["output"]
    out = Path("out" if kind == "folder" else f"out/talk.{kind}")
    command = ["predict", run, source.parent if kind == "folder" else source, "--out", out, *choice]
    command += ["--threshold", 0, "--min-pause", 5, "--padding", 0.5]

    signdet(*command)
    assert signdet.run(*command, "--plot", "--force") == 1  # talk.png is the user's
    assert "talk.png" in signdet.err and "Traceback" not in signdet.err
    signdet(*command, "--force")

    if kind == "eaf":
        document = Eaf(out)
        assert document.get_annotation_data_for_tier("Gloss") == [(100, 200, "x")]
        tiers = [name for name, own in document.tiers.items() if own[0] and name != "Gloss"]
        notes = (note for name in tiers for note in document.get_annotation_data_for_tier(name))
        return [(start / 1000, end / 1000) for start, end, _ in notes]
    if kind == "json":
        found = json_of(out)
        rows = [segment for one in found.get("people", [found]) for segment in one["segments"]]
    else:
        rows = rows_of(out / "spans.csv" if kind == "folder" else out)
    return [(float(row["start"]), float(row["end"])) for row in rows]


@pytest.mark.parametrize("case", covering_cases(0), ids=lambda c: "-".join(map(str, c.values())))
def test_what_must_always_hold(signdet, corpus, case):
    own_files = [files.write(name, "mine") for name in ("out/talk.png", "runs/notes.txt")]
    if case["output"] == "eaf":
        document = Eaf()
        document.add_tier("Gloss")
        document.add_annotation("Gloss", 100, 200, "x")
        document.remove_tier("default")
        document.to_file("out/talk.eaf")

    run, trainings = train(signdet, corpus, case)
    segments = predict(signdet, run, case)

    if result_of(run)["split"] in INDEPENDENT:
        known = set().union(*(signers(one, "train", "dev") for one in trainings))
        assert signers(run, "test") and known.isdisjoint(signers(run, "test"))
    for scores in read_scores(run / "scores.h5").values():
        middles = (np.arange(len(scores.probabilities)) + 0.5) / scores.fps
        assert not np.any(scores.probabilities[(NOBODY[0] < middles) & (middles < NOBODY[1])] > 0)
    each_person = [(0, NOBODY[0]), (NOBODY[1], SECONDS)]
    expected = each_person * (2 if case["people"] == "all" else 1)
    np.testing.assert_allclose(segments, expected, atol=0.041)
    assert [path.read_text() for path in own_files] == ["mine", "mine"]
