"""What explains a gap: groups, dev, the learning curve, the worst recordings and the errors."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from signdet.analysis.comparison import compare, to_json
from signdet.analysis.outcomes import errors_of, outcomes_of, sums_of
from signdet.core.errors import SigndetError
from signdet.core.recordings import Recording, Span
from signdet.corpora.base import Provenance
from signdet.evaluation.metrics import Decisions
from signdet.evaluation.scores import Scores
from signdet.report.contents import describe, study_tables
from signdet.report.figures import draw
from signdet.report.paper import paper_latex, paper_tables
from signdet.runs.result import Identity
from signdet.runs.writing import RunData, writing_run
from signdet.splits.base import Excerpt, Split, gather, whole
from tests.support.files import write
from tests.support.running import json_of, rows_of
from tests.support.runs import SIX, make_run

# Each person has 100 s of signing (as in "a+") and 100 s of gesture ("a-").
CORPUS = {
    who + sign: Recording(who + sign, who, 100, spans, columns={"kind": kind})
    for who in "abcdefghijklmnop"
    for sign, kind, spans in (("+", "sign", (Span(0, 100, "signing"),)), ("-", "gesture", ()))
}


def run_with(test, dev=None, train="p", split="matched", shared=(), draw=None, **fields):
    """`test` and `dev` give the seconds that are found as signing in each recording."""
    assigned = [(whole(r), "train") for r in CORPUS.values() if r.signer in train]
    assigned += [(Excerpt(name, 50, 100), "train") for name in shared]
    assigned += [(Excerpt(name, 0, 50 if name in shared else 100), "test") for name in test]
    assigned += [(whole(CORPUS[name]), "dev") for name in dev or ()]
    found = {**test, **(dev or {})}
    scores = {name: Scores(1, 1.0 * (np.arange(100) < found[name])) for name in found}
    about = {"kind": "train", "model": "m", "seed": 0, "corpus": "corpus", "settings": {}}
    about |= {key: fields.pop(key) for key in list(about) if key in fields}
    fields |= {} if draw is None else {"seed": draw}
    parts = Split(gather(assigned), overlap=fields.get("overlap"))
    data = RunData(list(CORPUS.values()), parts, split, Provenance("table"))
    identity = Identity(**about, dataset="mine", split=split, split_settings=fields)
    with writing_run(Path("runs"), identity, data) as writer:
        writer.finish(data, scores)


def found_in(people, signing, gesture):
    return {who + "+": signing for who in people} | {who + "-": gesture for who in people}


def report(**options):
    return to_json(compare(Path("runs"), **options))


def test_groups_are_pooled_over_folds_and_seeds_and_have_gaps_with_one_class(signdet):
    for seed in (0, 1):
        for fold, people in enumerate(("ab", "cdef")):
            more = {"seed": seed, "folds": 3, "fold": fold}
            run_with(found_in(people, 70 + 2 * seed, 30 * fold), overlap=0, **more)
            run_with(found_in(people, 90, 15 * fold), overlap=1, **more)

    text = signdet("report", "runs", "--by", "Kind", "--figures", "svg")

    gesture, sign = json_of("runs/report.json")["groups"]
    without, _ = gesture["conditions"]
    assert (gesture["value"], without["one_class"], without["signers"]) == (
        "gesture",
        "no signing",
        6,
    )
    assert (without["found_as_signing"], without["hours"]) == pytest.approx((0.2, 600 / 3600))
    assert [one["found_as_signing"] for one in sign["conditions"]] == pytest.approx([0.71, 0.9])
    assert [g["gaps"][0]["points"] for g in (gesture, sign)] == pytest.approx([10, 19])
    assert rows_of("runs/report-files/by-Kind.csv")[0]["found as signing"] == "20.0"
    assert rows_of("runs/report-files/by-Kind-gaps.csv")[1]["points"] == "+19.0"
    assert "Test results by Kind" in text
    assert [group["gaps"] for group in report(by=["kind"], metric="f1")["groups"]] == [[], []]


def test_a_column_that_was_added_after_training_is_read_from_the_corpus():
    run_with({"a+": 80, "b+": 60, "c-": 10})
    write("corpus/recordings.csv", "Recording;Age\r\na+;100\r\nb+;20\r\nc-;\r\n")

    groups = report(by=["age", "kind"])["groups"]

    accuracies = {group["value"]: group["conditions"][0]["accuracy"] for group in groups}
    assert list(accuracies) == ["20", "100", "(empty)", "gesture", "sign"]
    assert list(accuracies.values()) == pytest.approx([0.6, 0.8, 0.9, 0.9, 0.7])
    with pytest.raises(SigndetError, match=r"--by knd: .* age, kind, recording, signer"):
        report(by=["knd"])


def test_each_group_is_compared_with_the_baseline():
    run_with(found_in("abc", 70, 20), model="old")
    run_with(found_in("abc", 80, 25), model="new")

    groups = report(by=["kind"], baseline=["model=old"])["groups"]

    assert [group["baseline"][0]["points"] for group in groups] == pytest.approx([-5, 10])


def test_a_group_has_all_seeds_of_both_sides_as_the_whole_comparison_has():
    run_with(found_in("abcde", 70, 20), model="old", seed=1)
    for seed, signing in enumerate((70, 76, 94)):
        run_with(found_in("abcde", signing, 20), model="new", seed=seed)

    found = report(by=["kind"], baseline=["model=old"])

    assert [group["baseline"][0]["points"] for group in found["groups"]] == pytest.approx([0, 10])
    assert "Seeds are missing: with one" in found["baseline"][0]["answer"]
    assert found["groups"][0]["baseline"][0]["detectable"] is None  # nothing differs at all


def test_draws_in_which_a_group_happens_to_score_the_same_all_count():
    for seed, (train, gesture) in enumerate((("n", 0), ("o", 0), ("p", 30))):
        run_with(found_in("ab", 70 + seed, gesture), train=train, draw=seed)

    gesture, _ = report(by=["kind"])["groups"]

    assert gesture["conditions"][0]["accuracy"] == pytest.approx(0.9)


@pytest.mark.parametrize(
    "selector",
    ["optimizer.lr=1e-3", "optimizer=Adam", "+x.sizes=[1,2]", "x.stop=null", "split.overlap=0"],
)
def test_the_baseline_is_selected_by_any_setting_as_users_type_it(selector):
    old = {"optimizer.lr": 0.001, "optimizer.name": "adam", "x.sizes": [1, 2], "x.stop": None}
    new = {"optimizer.lr": 0.01, "optimizer.name": "adamw", "x.sizes": [12], "x.stop": 3}
    run_with(found_in("abc", 70, 20), settings=old, overlap=0)
    if selector.startswith("split"):
        run_with(found_in("abc", 80, 20), train="op", settings=old, overlap=1)
    else:
        run_with(found_in("abc", 80, 20), settings=new, overlap=0)

    (contest,) = report(baseline=[selector])["baseline"]

    assert contest["points"] == pytest.approx(5)
    with pytest.raises(SigndetError, match="pools the runs"):
        report(baseline=["seed=0"])


@pytest.mark.parametrize(
    ("tested", "own_folds", "accuracy", "seconds"),
    [(("ab", "ab", "ab"), False, 0.7, 200), (("a", "b", "cd"), True, 0.725, 400)],
)
def test_evaluations_of_folds_are_pooled_and_a_second_counts_once(
    tested, own_folds, accuracy, seconds
):
    for fold, people in enumerate(tested):
        trained = {"split.folds": 3, "split.fold": fold, "fingerprint": str(fold)}
        settings = {f"trained.{key}": value for key, value in trained.items()}
        split = {"path": f"fold{fold}/split.csv"} if own_folds else {}
        found = {who + "+": 60 + 10 * fold for who in people}
        run_with(found, split="file", kind="evaluate", settings=settings, **split)

    found = report(by=["kind"])

    (pooled,), (group,) = found["conditions"], found["groups"][0]["conditions"]
    assert pooled["condition"] == "file, 3 folds" and found["unused"] == []
    for one in (pooled, group):
        assert (one["accuracy"], one["hours"] * 3600) == pytest.approx((accuracy, seconds))
    assert pooled["segments"]["labelled"] == pytest.approx(seconds / 100)


def test_a_recording_weighs_the_same_however_many_folds_could_test_it():
    for fold, found in enumerate(({"a+": 60, "a-": 0}, {"a+": 70}, {"a+": 80})):
        trained = {"split.folds": 3, "split.fold": fold, "fingerprint": str(fold)}
        settings = {f"trained.{key}": value for key, value in trained.items()}
        run_with(found, split="all", kind="evaluate", settings=settings)

    found = report(by=["kind"])

    (pooled,) = found["conditions"]
    assert (pooled["accuracy"], pooled["train_signers"]) == (pytest.approx(0.85), None)
    assert [3600 * g["conditions"][0]["hours"] for g in found["groups"]] == pytest.approx([100] * 2)
    next(Path("runs").rglob("scores.h5")).unlink()
    with pytest.raises(SigndetError, match="is missing or damaged"):
        report()


def test_two_protocols_have_a_gap_on_dev_too():
    run_with(found_in("ab", 90, 0), found_in("cd", 80, 0), split="original")
    run_with(found_in("ef", 70, 0), found_in("gh", 50, 0), split="signer_independent")

    found = report()

    assert [found[key][0]["points"] for key in ("gaps", "dev_gaps")] == pytest.approx([10, 15])
    assert found["dev_gaps"][0]["meaning"].startswith("the same on dev")
    assert "the same on dev" in describe(compare(Path("runs")))


def test_a_sweep_of_training_sizes_is_a_learning_curve():
    for size, train, signing in ((None, "efghijklmnop", 90), (10, "ghijklmnop", 80), (2, "op", 60)):
        test = found_in("ab", signing, 0)
        limit = {"train_signers": size} if size else {}
        run_with(test, train=train, split="signer_independent", **limit)

    (study,) = compare(Path("runs")).tested

    table = study_tables(study)["learning"].for_programs()
    assert table["train signers"].tolist() == ["2", "10", "12"]
    assert table["accuracy"].tolist() == ["80.0", "90.0", "95.0"]
    assert table["condition"].nunique() == 3
    line = draw(study)["learning-1"][0].axes[0].lines[0]
    np.testing.assert_allclose(line.get_xydata(), [[2, 80], [10, 90], [12, 95]])


def test_a_curve_has_only_the_folds_that_finished_at_every_size():
    for size, fold, found in ((1, 0, {"a+": 60}), (2, 0, {"a+": 70}), (2, 1, {"b+": 10})):
        run_with(found, train="op"[:size], train_signers=size, folds=3, fold=fold)

    (study,) = compare(Path("runs")).tested

    assert study_tables(study)["learning"].for_programs()["accuracy"].tolist() == ["60.0", "70.0"]


@pytest.mark.parametrize(
    "repeats", [[{"folds": 3, "fold": n} for n in (0, 1)], [{"draw": n} for n in (0, 1)]]
)
def test_the_verdict_says_for_how_many_overlap_is_the_same_video(repeats):
    for more, people in zip(repeats, ("abc", "def"), strict=True):
        run_with(found_in(people, 70, 0), overlap=0, **more)
        run_with(found_in(people, 90, 0), overlap=1, shared=[f"{people[0]}+"], **more)

    assert "For 2 of the 6 people, overlap means the same video" in report()["answers"][0]


def test_the_worst_recordings_come_from_all_folds_and_are_means_over_seeds():
    for seed, unlucky in enumerate((10, 90, 90)):
        run_with({"a+": unlucky, "b+": 80}, seed=seed, folds=3, fold=0)
        run_with({"c+": 95, "d+": 30 + seed}, seed=seed, folds=3, fold=1)

    (study,) = compare(Path("runs")).tested

    table = study_tables(study)["worst"].for_programs()
    assert table["recording"].tolist() == ["d+", "a+", "b+", "c+"]
    assert table["accuracy"].tolist() == ["31.0", "63.3", "80.0", "95.0"]
    assert draw(study)["timeline-1"][0].axes[0].get_title("left") == "d+ of d: 31.0 %"


def test_the_papers_table_has_the_gap_its_p_value_and_the_people_of_each_column():
    make_run(SIX)
    make_run([right - 10 for right in SIX[:5]], "signer_independent", names="ghijk")
    comparison = compare(Path("runs"))
    (table,), (gap,) = paper_tables(comparison), to_json(comparison)["gaps"]

    (row,) = table.for_programs().to_dict("records")

    assert (row["Original: signers"], row["Signer-independent: signers"]) == ("6", "5")
    assert row["Gap"].startswith("+11.7 [")  # 76.7 against 65.0
    assert float(row["p"]) == pytest.approx(gap["p_value"], abs=0.005)
    for text in (paper_latex(table), describe(comparison)):
        assert all(part in text for part in ("5 signers", row["p"], "on different signers"))
    assert describe(comparison).endswith(comparison.tested[0].answer)


def test_the_papers_table_says_which_column_lacks_a_fold():
    for overlap, fold, people in ((0, 0, "ab"), (0, 1, "cd"), (1, 0, "ab")):
        run_with(found_in(people, 70, 0), overlap=overlap, folds=2, fold=fold)

    (table,) = paper_tables(compare(Path("runs")))

    assert "Matched, 100 % overlap: 1 of 2 folds." in table.notes


def errors_in(probabilities, *spans_by_seed, fps=10):
    rows = []
    for seed, spans in enumerate(spans_by_seed):
        recording = Recording("r", "a", len(probabilities) / fps, tuple(Span(*s) for s in spans))
        decisions = Decisions.of(recording, Scores(fps, probabilities), [(0, 1e3)])
        rows.append(((0, seed, 0), recording, sums_of(decisions, also_trained=False)))
    return errors_of(outcomes_of(rows))


def test_only_an_edge_between_two_labels_is_a_boundary():
    # The one boundary is at 2 s, where the detector is 0.3 s late. It also misses the first 0.1 s.
    spans = [(0, 2, "signing"), (6, 8, "signing"), (5, 6, "unlabelled"), (8, 10, "unlabelled")]
    frames = np.arange(100)
    found = 1.0 * (((frames >= 1) & (frames < 23)) | (frames >= 60))

    errors = errors_in(found, sorted(spans))

    assert errors["error_near_boundaries"] == pytest.approx(0.2 / 0.4)
    assert errors["time_near_boundaries"] == pytest.approx(0.4 / 7)
    assert errors_in(found[::10], sorted(spans), fps=1)["error_near_boundaries"] is None


def test_calibration_is_scikit_learns_and_seeds_do_not_cancel():
    probabilities = np.random.RandomState(0).uniform(size=500)
    shares, means = calibration_curve(np.arange(500) < 200, probabilities, n_bins=10)
    weights = np.histogram(probabilities, 10, (0, 1))[0]

    errors = errors_in(probabilities, [(0, 20, "signing")])

    assert [one["signing_share"] for one in errors["calibration"]] == pytest.approx(shares)
    assert errors["calibration_error"] == pytest.approx(
        np.average(abs(shares - means), None, weights)
    )
    seeds = [[(0, until, "signing")] for until in (3.5, 5.5)]
    assert errors_in(np.full(100, 0.45), *seeds)["calibration_error"] == pytest.approx(0.1)
