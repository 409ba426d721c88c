"""What could not be checked, and a model that decides nothing, are said beside the score."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import signdet as package
from signdet.core.recordings import Recording, Span
from signdet.evaluation.metrics import Decisions
from signdet.evaluation.scores import Scores
from signdet.runs.result import answer_caveats
from tests.stored.test_stored import unpack
from tests.support.corpora import custom_corpus
from tests.support.files import write
from tests.support.running import BRIEF, only_run, result_of

CUSTOM = ("dataset=custom", "dataset.root=corpus")


def as_0_3_0_stored_it(run):
    stored = {key: value for key, value in result_of(run).items() if key != "caveats"}
    write(Path(run, "result.json"), json.dumps(stored))
    return package.open_run(run).result.caveats


def scored(training_signer, answers):
    """Two test recordings of 4 s with signing in the first half. Only anna is in train too."""
    rows = f"t,anna,4,train\nu,{training_signer},4,train\na,anna,4,test\nb,ben,4,test"
    write("t.csv", f"recording,signer,seconds,split\n{rows}\n")
    write("l.csv", "recording,start,end,label\na,0,2,signing\nb,0,2,signing\n")
    rows = "".join(f"{r},{n},{n + 1},{p}\n" for r in "ab" for n, p in enumerate(answers))
    write("p.csv", f"recording,start,end,probability\n{rows}")
    return package.score("p.csv", labels="l.csv", table="t.csv", out="run")


@pytest.mark.parametrize(("signer", "marked"), [("carl", []), ("unknown", ["test_unseen"])])
def test_unseen_is_not_certain_while_train_has_an_unknown_signer(signer, marked):
    run = scored(signer, [0.9, 0.9, 0.1, 0.1])

    assert list(run.result.caveats) == marked
    assert all("not certain" in run.result.caveats[name][0] for name in marked)
    assert as_0_3_0_stored_it(run.folder) == run.result.caveats


@pytest.mark.parametrize(
    ("answers", "said"), [([0.9] * 4, "'signing'"), ([0.4, 0, 0, 0], "'not signing'")]
)
def test_one_answer_is_said_beside_every_score(answers, said):
    run = scored("carl", answers)

    sentence = (f"The model answers {said} all the time.",)
    assert run.result.caveats == dict.fromkeys(["test", "test_seen", "test_unseen"], sentence)


def test_a_second_sigmoid_is_named_although_time_without_anybody_has_probability_0():
    recording = Recording("a", "anna", 6, (Span(0, 2, "signing"),), nobody=((4, 6),))
    once = np.append(expit([30.0, 2, -2, -30]), [0, 0]).astype(np.float32)
    twice = np.append(expit(once[:4]), [0, 0]).astype(np.float32)

    def said(probabilities):
        return answer_caveats([Decisions.of(recording, Scores(1, probabilities), [(0, 6)])])

    assert said(once) == [] and "returns a sigmoid" in said(twice)[0]


def test_independence_from_the_published_detector_is_never_stated_as_checked(signdet):
    unpack("release-0.3.0")  # the folder as that release wrote it
    published = only_run("more/published")
    custom_corpus()

    signdet("train", *CUSTOM, *BRIEF, f"init_from={published}", "output_dir=tuned")
    assert "share 0" not in signdet.err and "Independence is not checked" in signdet.err
    signdet("evaluate", published, *CUSTOM, "split=signer_independent", "output_dir=direct")
    signdet("evaluate", only_run("tuned"), "output_dir=indirect")

    for run in map(only_run, ("tuned", "direct", "indirect")):
        result = result_of(run)
        assert result["statistics"]["undecided"] and result["statistics"]["overlaps"] == []
        for partition in ("dev", "test"):
            assert result["caveats"][partition][0].startswith("Independence is not checked")
    for run in map(only_run, ("tuned", "direct")):
        said = result_of(run)["caveats"]["test"][0]
        assert as_0_3_0_stored_it(run)["test"] == (said,)


def test_a_stored_evaluation_that_compared_no_signers_says_so(signdet, demo_run):
    custom_corpus()
    signdet("evaluate", demo_run, *CUSTOM, "same_signers=false", "output_dir=other")
    signdet("evaluate", demo_run, "same_signers=false", "output_dir=own")

    def unchecked(folder):
        return any("not checked" in s for s in as_0_3_0_stored_it(only_run(folder)).get("test", ()))

    assert unchecked("other") and not unchecked("own")
