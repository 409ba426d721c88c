"""Several corpora as one: their ids, their copies, their cache and their names."""

import shutil
from pathlib import Path

import pytest

import signdet as api
from signdet.core.errors import SigndetError
from signdet.runs.history import EarlierTraining, Learnt
from signdet.splits.base import Split, gather, whole
from tests.support import files
from tests.support.corpora import dgs_corpus
from tests.support.running import BRIEF, only_run, result_of


def corpus(root, signers, x, fps=25):
    """`signers` has each recording's signer. Recordings differ by their place, from `x` on."""
    for index, name in enumerate(signers):
        poses = files.skeleton(2, fps, [(0.4, 1.2)], x + index)
        files.write_pose(Path(root, f"{name}.pose"), poses, fps=fps)
    rows = "".join(f"{name},{signer},{name}.pose\n" for name, signer in signers.items())
    files.write(Path(root, "recordings.csv"), f"recording,signer,pose\n{rows}")
    labels = "".join(f"{name},0.4,1.2,signing\n" for name in signers)
    files.write(Path(root, "labels.csv"), f"recording,start,end,label\n{labels}")


def joined(corpora, *overrides):
    return api.prepare("dataset=several", f"dataset.corpora={corpora}", "workers=1", *overrides)


def signers(prepared):
    return {one.id: one.signer for one in prepared.recordings}


def test_the_user_must_say_whether_a_repeated_signer_id_is_one_person():
    corpus("a", {"r": "1", "s": "anna"}, 300)
    corpus("b", {"t": "01"}, 310)
    corpus("c", {"u": "1"}, 320)

    with pytest.raises(SigndetError, match="a, b, c share the signer ids 1, 01"):
        joined("[a,b,c]")
    expected = {
        "true": ["01", "anna", "01", "01"],
        "false": ["a/1", "anna", "b/01", "c/1"],
    }
    for answer, ids in expected.items():
        assert list(signers(joined("[a,b,c]", f"dataset.same_signers={answer}")).values()) == ids


def test_recordings_of_one_id_keep_their_own_features_and_each_corpus_its_cache():
    corpus("größe 1", {"r": "anna"}, 300)
    corpus("b", {"r": "ben"}, 310, fps=50)
    api.prepare("dataset=custom", "dataset.root=b")

    both = joined("[größe 1,b]")

    assert signers(both) == {"größe 1/r": "anna", "b/r": "ben"}
    assert [len(both.store.read(name, 0, 50 * n)) for n, name in enumerate(signers(both), 1)] == [
        50,
        100,
    ]
    assert len(list(Path("data").rglob("*.h5"))) == 2


def test_footage_in_two_corpora_counts_once_and_must_have_one_signer():
    corpus("a", {"r": "anna", "s": "ben"}, 300)
    corpus("b", {"copy": "anna", "new": "carl"}, 300)

    with pytest.raises(SigndetError, match="s of a and new of b show the same footage"):
        joined("[a,b]", "dataset.same_signers=true")
    both = joined("[a,{root:b,exclude:[new]}]", "dataset.same_signers=true")

    assert signers(both) == {"r": "anna", "s": "ben"}
    assert {item.recording for item in both.left_out} == {"copy", "new"}


def test_an_entry_gives_its_corpus_a_label_and_columns():
    corpus("a", {"r": "anna"}, 300)
    corpus("b", {"s": "ben"}, 310)

    first, second = joined("[a,{root:b,name:talks,label:signing,columns:{kind:x}}]").recordings

    assert (first.class_seconds()[0], second.class_seconds()[0]) == pytest.approx((0.8, 2))
    assert (first.columns, second.columns) == ({"corpus": "a"}, {"corpus": "talks", "kind": "x"})


def test_a_run_on_a_mix_knows_its_signers_under_their_own_ids(signdet):
    corpus("a", {f"r{n}": n for n in range(5)}, 300)
    corpus("b", {"s": "1", "t": "ben"}, 310)
    corpus("later", {"u": "1", "v": "zoe"}, 320)
    mix = "dataset.corpora=[a,{root:b,train_only:true}]", "dataset.same_signers=false"

    run = api.train("dataset=several", *mix, *BRIEF)
    later = api.evaluate(run, "dataset=custom", "dataset.root=later", "output_dir=later-runs")
    again = api.evaluate(run, "output_dir=again")

    assert run.folder.name.startswith("several-pose_lstm") and run.result.dataset == "a+b"
    assert {"s", "t"} < {excerpt.recording for excerpt in run.split.partitions["train"]}
    assert set(later.result.partitions["test_seen"].counts) == {"1"}
    assert again.result.partitions["test"].counts == run.result.partitions["test"].counts


def test_a_converted_copy_is_known_although_two_corpora_of_the_mix_had_its_id():
    corpus("a", {"r": "anna"}, 300)
    corpus("b", {"r": "ben"}, 310)
    corpus("converted", {"r": "anna"}, 320)
    first, second = joined("[a,b]").recordings
    earlier = EarlierTraining(
        [first, second], Split(gather([(whole(first), "train"), (whole(second), "test")]))
    )

    learnt = Learnt([earlier], joined("[converted]").recordings, same_signers=True)

    assert learnt.time["train"] == {"r": [(0, 2)]}


def test_a_train_only_corpus_does_not_bring_in_the_people_who_are_scored():
    corpus("a", {f"r{n}": n for n in range(5)}, 300)
    corpus("b", {f"s{n}": n for n in range(5)}, 310)
    mix = "dataset.corpora=[a,{root:b,train_only:true}]", "dataset.same_signers=true"

    split = api.train("dataset=several", *mix, *BRIEF).split

    names = {part: [e.recording for e in own] for part, own in split.partitions.items()}
    assert sorted(name[0] for name in names["train"]) == list("rrrsss")
    assert len({name[1] for name in names["train"]}) == 3


def test_a_corpus_goes_by_its_folder_and_its_run_resumes_after_a_renaming(signdet):
    corpus("talks", {f"r{n}": n for n in range(5)}, 300)
    signdet("train", "dataset=custom", "dataset.root=talks", *BRIEF)
    run = only_run()
    shutil.move("talks", "dgs")

    signdet("train", "dataset=custom", "dataset.root=dgs", *BRIEF, "resume=true")
    other = api.evaluate(run, "dataset.root=dgs", "output_dir=again")

    assert only_run() == run and run.name.startswith("custom-pose_lstm")
    assert (result_of(run)["dataset"], other.result.dataset) == ("talks", "dgs-custom")


def test_a_member_may_be_another_kind_of_corpus():
    corpus("a", {"r": "anna"}, 700)
    dgs_corpus("dgs")
    mix = "[a,{root:dgs,_target_:DgsCorpus,labels:glosses}]"

    both = joined(mix)

    assert {"anna", "mue-01"} < set(signers(both).values())
    assert len({header.width for header in both.store.headers.values()}) == 1


@pytest.mark.parametrize("entry", ["label:sign", "columns:x", "train_only:no", "complte:true"])
def test_a_wrong_entry_is_refused_by_its_key(entry):
    with pytest.raises(SigndetError, match=entry.partition(":")[0]):
        joined(f"[{{root:a,{entry}}}]")
