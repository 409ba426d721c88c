import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from tests.support import files
from tests.support.corpora import custom_corpus, prepared_recordings, stretches
from tests.support.files import edit
from tests.support.running import BRIEF, finish, json_of, only_run, result_of, runs_in, start

CUSTOM = ("dataset=custom", "dataset.root=corpus")


def feature_files():
    return {path: path.stat().st_mtime_ns for path in Path("data").rglob("*.h5")}


def features_of(name):
    (path,) = Path("data").rglob(f"{name}.h5")
    with h5py.File(path) as file:
        return file["features"][()]


def test_pose_files_openpose_folders_and_elan_tiers_make_one_corpus(signdet, data):
    points = files.skeleton(signing=[(0.4, 1.2)])
    files.write_openpose("corpus/op", map(files.openpose_frame, points))
    files.write_pose("corpus/op.pose", points)
    files.write_eaf("corpus/a.eaf", {"Gebärde": ("x", [(0.1, 0.9)])}, [("file:///op.mp4", 0.3)])
    shutil.copy(data / "sample/poses/10445.pose", "corpus")
    files.write(
        "corpus/recordings.csv",
        "recording,pose,fps,eaf,tier\nfolder,op,25,a.eaf,gebärde\nfile,op.pose\nmp,10445.pose\n"
        "bare,op.pose\n",
    )
    files.write(
        "corpus/labels.csv", "recording,start,end,label\nfile,0,2.05,Speaking\nmp,0,1,other\n"
    )

    signdet("prepare", *CUSTOM, "dataset.without_labels=leave_out")

    prepared = prepared_recordings()
    assert stretches(prepared["folder"]) == [(0.4, 1.2)]  # moved by the media's TIME_ORIGIN
    assert stretches(prepared["folder"], "unlabelled") == [(0, 0.3)]
    assert stretches(prepared["file"], "speaking") == [(0, 2)]
    np.testing.assert_allclose(features_of("folder"), features_of("file"), atol=1e-3)
    assert features_of("mp").shape == (41, 48)
    assert "Left out 1 recording(s) (bare): no labels" in signdet.err
    assert "different skeletons" in signdet.fails(
        "prepare", *CUSTOM, "features.points=all", "dataset.exclude=[bare]"
    )


@pytest.mark.parametrize(
    ("table", "old", "new", "message"),
    [
        (
            "labels",
            "b,0.4,1.2,signing",
            "b,0.4,1.2,singing",
            "labels.csv, row 3: 'label' is 'singing'",
        ),
        ("labels", "b,0.4,1.2", "b,1.2,0.4", "labels.csv, row 3: ends at 0.4, before its start"),
        ("labels", "b,0.4,1.2", "b,400,1200", "labels.csv, row 3: a label ends at 1200 s"),
        ("labels", "b,0.4,1.2", "b,500,inf", "labels.csv, row 3: a label starts at 500 s"),
        ("labels", "b,0.4", "z,0.4", "labels.csv, row 3: recording 'z' is not in"),
        ("labels", "b,0.4,1.2,signing", "a,0,2,other", "'signing' overlaps 'other' in row 3"),
        ("recordings", "poses/1.pose", "poses/gone.pose", "row 3: "),
        ("recordings", "poses/1.pose", "poses", "stores no frame rate"),
        ("recordings", "poses/1.pose", "poses/0.pose", "different signers in the same picture"),
        ("recordings", "b,s1", "a,s1", "row 3: recording 'a' is in row 2 already"),
        (
            "recordings",
            "pose\na,s0,poses/0.pose",
            "pose,split\na,s0,poses/0.pose,trian",
            "row 2: 'split' is",
        ),
    ],
)
def test_a_mistake_gets_one_message_with_its_file_and_row(signdet, table, old, new, message):
    edit(custom_corpus() / f"{table}.csv", old, new)

    assert message in signdet.fails("prepare", *CUSTOM)


def test_a_misspelt_tier_is_an_error_and_not_silence(signdet):
    files.write_eaf(custom_corpus(names="a") / "a.eaf", {"Gloss": ("x", [(0, 1)])})
    Path("corpus/labels.csv").unlink()
    files.write("corpus/recordings.csv", "recording,pose,eaf,tier\na,poses/0.pose,a.eaf,Glos\n")

    assert "no tier matches 'Glos'. Its tiers are Gloss. Give the column 'tier'" in signdet.fails(
        "prepare", *CUSTOM
    )


def test_an_unreadable_recording_stops_the_run_keeps_the_rest_and_can_be_skipped_visibly(signdet):
    files.write(custom_corpus() / "poses/1.pose", "junk")

    message = signdet.fails("prepare", *CUSTOM)
    kept = feature_files()
    signdet("train", *CUSTOM, *BRIEF, "dataset.skip_bad=true")

    assert "1.pose: is not a whole" in message and "dataset.skip_bad=true" in message
    assert len(kept) == 5 and feature_files() == kept
    assert [item["recording"] for item in result_of(only_run())["left_out"]] == ["b"]
    assert "Left out: 1 recording(s)" in signdet("report", "runs")
    assert "1 left out" in signdet("prepare", *CUSTOM, "dataset.exclude=[b]")


def test_only_what_changed_is_computed_again(signdet):
    custom_corpus()
    signdet("prepare", *CUSTOM)
    before = feature_files()
    files.write_pose("corpus/poses/1.pose", files.skeleton())
    Path("corpus/poses/2.pose").touch()
    edit("corpus/labels.csv", "d,0.4,1.2", "d,0.8,1.2")

    signdet("prepare", *CUSTOM)

    assert [path.stem for path, time in feature_files().items() if before[path] != time] == ["b"]
    assert features_of("b").max() == 0
    assert stretches(prepared_recordings()["d"]) == [(0.8, 1.2)]
    signdet("prepare", *CUSTOM, "features.positions=true")
    assert len(feature_files()) == 12


@pytest.mark.parametrize("damage", ["cut", "flipped", "emptied"])
def test_a_damaged_feature_file_is_rebuilt(signdet, damage):
    custom_corpus()
    signdet("prepare", *CUSTOM)
    expected, (path,) = features_of("a"), Path("data").rglob("a.h5")
    content = bytearray(path.read_bytes())
    content[content.index(expected[12].tobytes()) + 30] ^= 1
    path.write_bytes({"cut": content[:-500], "flipped": content, "emptied": b""}[damage])

    signdet("prepare", *CUSTOM)

    np.testing.assert_array_equal(features_of("a"), expected)


def test_what_a_newer_version_stored_is_refused_by_name(signdet):
    custom_corpus()
    signdet("prepare", *CUSTOM)
    with h5py.File(next(Path("data").rglob("a.h5")), "r+") as file:
        file.attrs["format"] = 2
    assert "a.h5: is in format 2, from a newer signdet" in signdet.fails("prepare", *CUSTOM)

    edit(next(Path("data").rglob("corpus.json")), '"format": 2', '"format": 7')
    assert "corpus.json: is in format 7" in signdet.fails("prepare", *CUSTOM)


def test_a_prepared_corpus_trains_without_its_raw_files_and_from_another_place(signdet):
    custom_corpus()
    signdet("train", *CUSTOM, *BRIEF)
    shutil.rmtree("corpus")
    signdet("train", *CUSTOM, *BRIEF)
    shutil.move(next(Path("data").rglob("corpus.json")).parent, "moved")

    signdet("train", "dataset=custom", "dataset.root=moved", *BRIEF)

    first, second, third = (result_of(run)["partitions"] for run in runs_in("runs"))
    assert first == second == third
    assert "was prepared with the features" in signdet.fails(
        "prepare", "dataset=custom", "dataset.root=moved", "features.points=hands"
    )


def test_awkward_paths_and_ids_work_and_stay_inside_data_dir(signdet, tmp_path):
    root = custom_corpus("Körper a=b, it's (1)", ["../../out", "a/b", "A_b", "a_B", "=x", "ü"])
    places = f"dataset.root={root}", "data_dir=d ä=1/data", "output_dir=r ü=2"

    signdet("train", "-m", "dataset=custom", *places, *BRIEF)

    stored = list(tmp_path.glob("d ä=1/data/*/*/features/*.h5"))
    assert len({path.name.casefold() for path in stored}) == 6
    assert len(list(tmp_path.rglob("*.h5"))) == 6 + 1
    signdet("report", "r ü=2")
    assert json_of("r ü=2/report.json")["runs"][0]["status"] == "finished"


def test_jobs_that_start_at_once_and_shards_prepare_the_same_corpus(signdet, monkeypatch):
    custom_corpus(names=[f"r{index}" for index in range(12)])
    monkeypatch.delenv("OMP_NUM_THREADS")

    for process in [start("prepare", *CUSTOM) for _ in range(3)]:
        assert "12 recordings" in finish(process)
    output = signdet(
        "prepare", "-m", *CUSTOM, "data_dir=sharded", "shards=3", "shard=range(0,3)", "workers=1"
    )

    assert output.count("others are not yet") == 2
    assert prepared_recordings("sharded") == prepared_recordings("data")
    assert not list(Path().rglob("*.partial"))


def test_a_model_that_lacks_its_input_says_which(signdet):
    custom_corpus()

    assert "row 2: names no video" in signdet.fails("prepare", *CUSTOM, "model=vgg_rnn")


def test_time_beside_an_unlabelled_row_counts_and_a_wholly_unlabelled_recording_does_not(signdet):
    custom_corpus()
    edit("corpus/labels.csv", "a,0.4,1.2,signing", "a,0,0.5,unlabelled")
    edit("corpus/labels.csv", "b,0.4,1.2,signing", "b,0,2,unlabelled")

    signdet("prepare", *CUSTOM)

    assert list(prepared_recordings()) == list("acdef")
    assert "(b): no labels" in signdet.err


def test_a_signer_table_that_was_corrected_in_place_is_kept_and_never_ignored(signdet):
    custom_corpus()
    signdet("prepare", *CUSTOM)
    (table,) = Path("data").resolve().rglob("signers.csv")
    edit(table, "b,s1", "b,s0")

    for features in ("features.positions=false", "features.positions=true"):
        assert f"Add dataset.signers={table}" in signdet.fails("prepare", *CUSTOM, features)

    assert "5 signers" in signdet("prepare", *CUSTOM, f"dataset.signers={table}")


def test_a_recording_without_labels_stops_until_the_user_says_what_it_is(signdet):
    edit(custom_corpus() / "labels.csv", "b,0.4,1.2,signing\n", "")

    message = signdet.fails("prepare", *CUSTOM)
    assert "(b)" in message and "dataset.without_labels=not_signing" in message

    assert "6 recordings" in signdet("prepare", *CUSTOM, "dataset.without_labels=not_signing")
    assert prepared_recordings()["b"]["spans"] == []
    assert "5 recordings" in signdet("prepare", *CUSTOM, "dataset.without_labels=leave_out")


@pytest.mark.parametrize("name", ["1_2", "20240105_093000", "2.10", "007", "1e3", "true", "a b"])
@pytest.mark.parametrize("form", ["[{}]", "{}", "['{}']"])
def test_an_excluded_id_is_the_id_as_typed(signdet, name, form):
    custom_corpus(names=[name, "12", "2.1", "7"])

    signdet("prepare", *CUSTOM, f"dataset.exclude={form.format(name)}", "workers=1")

    assert f"({name}): dataset.exclude" in signdet.err


def test_an_excluded_id_that_yaml_has_made_a_number_is_refused(signdet):
    custom_corpus(names=["1_2", "12"])
    files.write("mine/dataset/own.yaml", "defaults: [custom, _self_]\nexclude: [1_2]")

    message = signdet.fails("prepare", "--config-dir", "mine", "dataset=own", "dataset.root=corpus")

    assert "Put each id in quotes" in message


def everything_in(folder):
    return {p: p.stat().st_mtime_ns for p in Path(folder).glob("*/*/**/*") if p.is_file()}


def test_a_job_changes_nothing_in_a_prepared_corpus_that_is_current(signdet):
    edit(custom_corpus() / "labels.csv", "f,0.4,1.2,signing\n", "")
    files.write("who.csv", "recording,signer\na,x\nb,x\n")
    job = ("prepare", *CUSTOM, "dataset.without_labels=leave_out")
    signdet(*job)
    before = everything_in("data")

    assert "4 recordings, 0.0022 hours, 1 signers" in signdet(
        *job, "dataset.signers=who.csv", "dataset.exclude=[c]"
    )
    assert everything_in("data") == before
    signdet(*job, "dataset.without_labels=not_signing")
    assert everything_in("data").items() > before.items()

    shutil.rmtree("corpus")
    assert "5 recordings, 0.0028 hours, 5 signers" in signdet(*job)
    assert "6 recordings" in signdet(*job, "dataset.without_labels=not_signing")


def test_a_data_dir_that_cannot_be_written_to_serves_for_training(signdet):
    custom_corpus()
    signdet("prepare", *CUSTOM)
    shutil.rmtree("data/.cache")
    subprocess.run(["chmod", "-R", "a-w", "data"], check=True)
    obey = (
        ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.getuid() == 0 else []
    )

    subprocess.run([*obey, sys.executable, "-m", "signdet", "train", *CUSTOM, *BRIEF], check=True)

    assert result_of(only_run())["status"] == "finished" and not Path("data/.cache").exists()


def test_time_with_nobody_in_it_stands_beside_every_number(signdet, demo_run):
    points = files.skeleton()
    points[10:] = 0
    files.write_pose(custom_corpus(names="ab") / "poses/0.pose", points)

    signdet("prepare", *CUSTOM)
    assert "Nobody is found in 40.0 % of the time: a (80.0 %)" in signdet.err
    *_, header, _, row = signdet("evaluate", demo_run, *CUSTOM).partition("\nAn in")[0].splitlines()
    signdet("report", "runs")

    assert (header.split()[-1], row.split()[-1]) == ("nobody", "40.0")
    assert json_of("runs/report.json")["conditions"][0]["nobody_share"] == pytest.approx(0.4)
    assert "40.0 \\% of the time shows nobody" in Path("runs/report-files/metrics.tex").read_text()
