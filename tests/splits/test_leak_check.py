"""No command can be walked past the leak check."""

import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest

from signdet.core.recordings import Footage, Recording, same_footage
from signdet.runs.history import EarlierTraining, Learnt
from signdet.splits.base import Excerpt, Split, gather, whole
from signdet.splits.file import AllForTest
from tests.support import files
from tests.support.corpora import custom_corpus, siw_corpus
from tests.support.files import edit, write
from tests.support.running import BRIEF, json_of, only_run, result_of, rows_of, succeed

CUSTOM = ("dataset=custom", "dataset.root=corpus")
FROM_FILE = ("split=file", "split.path=split.csv")
SPLIT = "recording,split\na,train\nb,train\nc,dev\nd,test\ne,test\nf,test\n"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """On a and b of the usual custom corpus, and tuned on c."""
    folder = tmp_path_factory.mktemp("trained")
    corpus, split = custom_corpus(folder / "corpus"), write(folder / "split.csv", SPLIT)
    places = f"data_dir={folder}/data", f"output_dir={folder}/runs", f"dataset.root={corpus}"
    succeed("train", "dataset=custom", "split=file", f"split.path={split}", *places, *BRIEF)
    return only_run(folder / "runs")


def in_test(run="runs"):
    rows = rows_of(only_run(run) / "split.csv")
    return [row["recording"] for row in rows if row["split"] == "test"]


def with_column(name, value):
    header, *rows = Path("corpus/recordings.csv").read_text().splitlines()
    write("corpus/recordings.csv", "\n".join([f"{header},{name}", *(f"{r},{value}" for r in rows)]))


def resaved_at_another_rate():
    for index in range(6):
        points = files.skeleton(signing=[(0.4, 1.2)], x=300 + index)
        files.write_pose(f"corpus/poses/{index}.pose", points, fps=20)


@pytest.mark.parametrize(
    "disguise",
    [
        lambda: with_column("fps", 25),
        lambda: with_column("fps", 12.5),
        lambda: with_column("crop", "left"),
        resaved_at_another_rate,
    ],
    ids=["its own rate", "another rate", "a needless crop", "another header"],
)
def test_evaluate_knows_its_training_footage_in_any_disguise(signdet, trained, disguise):
    custom_corpus(names="uvwxyz")
    disguise()

    signdet("evaluate", trained, *CUSTOM)

    assert in_test() == ["x", "y", "z"]


def test_evaluate_knows_a_video_whose_poses_were_estimated_again(signdet):
    custom_corpus()
    for name in "012345":
        files.write_video(f"corpus/poses/{name}.mp4", [files.plain(40 * int(name))] * 50)
    rows = rows_of("corpus/recordings.csv")
    lines = (f"{','.join(row.values())},{row['pose'][:-4]}mp4" for row in rows)
    write("corpus/recordings.csv", "\n".join(["recording,signer,pose,video", *lines]))
    write("split.csv", SPLIT)
    signdet("train", *CUSTOM, *FROM_FILE, *BRIEF, "output_dir=trained")
    for index in range(6):
        files.write_pose(f"corpus/poses/{index}.pose", files.skeleton(x=700 + index))

    signdet("evaluate", only_run("trained"), *CUSTOM)

    assert in_test() == ["d", "e", "f"]


@pytest.mark.parametrize("how", [("split=original",), ("split=signer_independent",)])
def test_copied_footage_under_another_signer_is_refused(signdet, how):
    shutil.copy(custom_corpus() / "poses/0.pose", "corpus/poses/5.pose")

    assert "f and a are different signers in the same" in signdet.fails("train", *CUSTOM, *how)


def test_one_file_under_several_ids_of_a_signer_table_is_refused(signdet):
    edit(custom_corpus() / "recordings.csv", "f,s5,poses/5", "f,s0,poses/0")
    write("who.csv", "recording,signer\n" + "".join(f"{name},{name}\n" for name in "abcdef"))
    signdet("prepare", *CUSTOM)
    assert "different signers" in signdet.fails("train", *CUSTOM, "dataset.signers=who.csv")

    shutil.rmtree("corpus")  # now only the check of the split can see it
    write("split.csv", SPLIT)
    message = signdet.fails("train", *CUSTOM, *FROM_FILE, "dataset.signers=who.csv")

    assert "the same time of a = f in both train and test" in message


def test_a_renamed_openpose_folder_is_the_same_footage(signdet):
    frames = [files.openpose_frame(points) for points in files.skeleton(0.2, signing=[(0, 1)])]
    files.write_openpose("one", frames)
    for number, frame in enumerate(frames):
        write(f"two/other_{number:012}_keypoints.json", json.dumps(frame))
    write("two/.DS_Store", "x")
    write("t.csv", "recording,signer,pose,split\na,anna,one,train\nb,ben,two,test\n")

    assert "share the same time of 1 recording(s): a = b" in signdet("audit", "t.csv")


def test_a_second_upload_does_not_stand_for_a_second_signer(signdet):
    shutil.copy(siw_corpus("siw") / "videos/v0.mp4", "siw/videos/v4.mp4")
    small = "features.backbone=resnet18.a1_in1k", "features.size=32", "features.fps=2"

    signdet("prepare", "dataset=siw", "dataset.root=siw", *small)

    assert "(v4): the same footage as v0" in signdet.err


def remux(source, target):
    with av.open(source) as old, av.open(target, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in old.demux(video=0):
            if packet.dts is not None:
                packet.stream = stream
                new.mux(packet)


@pytest.mark.parametrize(
    ("first", "second", "overlap"),
    [
        ("gone/1.mp4,", "./gone/1.mp4,", True),
        ("1.mp4,", "1.mkv,", True),
        ("1.mp4,left", "1.mkv,0 0 32 48", True),
        ("1.mp4,left", "1.mp4,", True),
        ("1.mp4,left", "1.mp4,right", False),
        ("gone/1.mp4,left", "gone/1.mp4,right", False),
        ("1.mp4,", "2.mp4,", False),
    ],
)
def test_audit_knows_one_picture_and_tells_its_crops_apart(signdet, first, second, overlap):
    for name in (1, 2):
        files.write_video(f"{name}.mp4", [files.plain(50 * name)] * 5)
    remux("1.mp4", "1.mkv")
    write("t.csv", f"recording,signer,video,crop,split\na,x,{first},train\nb,y,{second},test\n")

    assert signdet.run("audit", "t.csv", "--strict") == overlap
    assert ("are independent" in signdet.out) != overlap


@pytest.mark.parametrize(
    "table",
    [
        "video,start,end,split\na,x,v.mp4,0,5,train\nb,y,v.mp4,5,9,test",
        "video,pose,split\na,x,v.mp4,x.pose,train\nb,y,v.mp4,y.pose,test",
    ],
    ids=["one after the other", "each with their own poses"],
)
def test_two_people_of_one_video_may_be_in_two_partitions(signdet, table):
    assert "are independent" in signdet("audit", write("t.csv", f"recording,signer,{table}\n"))


@pytest.mark.parametrize("seed", range(8))
def test_split_keeps_shared_footage_in_one_partition(signdet, seed):
    rows = "".join(f"r{n},s{n},{n // 2}.mp4\n" for n in range(10))
    write("t.csv", f"recording,signer,video\n{rows}")

    signdet("split", "t.csv", "--seed", seed, "--out", "s.csv")

    parts = [row["split"] for row in rows_of("s.csv")]
    assert parts[::2] == parts[1::2] and len(set(parts)) == 3


@pytest.mark.parametrize("seed", range(20))
def test_footage_groups_are_the_closure_of_sharing_a_file(seed):
    random = np.random.default_rng(seed)
    held = random.random((12, 30)) < 0.05
    shown = {n: [Footage(str(f)) for f in np.flatnonzero(own)] for n, own in enumerate(held)}

    first = same_footage(shown)

    reaches = np.linalg.matrix_power(held @ held.T | np.eye(12, dtype=bool), 12)
    assert list(first.values()) == reaches.argmax(axis=1).tolist()


@pytest.mark.parametrize(
    "claim", [("split=signer_independent",), (*FROM_FILE, "split.independent=true")]
)
def test_evaluate_holds_a_split_to_its_claim_of_independence(signdet, trained, claim):
    table = custom_corpus() / "recordings.csv"
    write("split.csv", SPLIT)
    for old, new in (("s3", "s0"), ("s4", "s1"), ("s5", "s2")):  # nobody is new to the model
        edit(table, old, new)

    assert "share no signer, but both have" in signdet.fails("evaluate", trained, *CUSTOM, *claim)


def test_evaluate_counts_signers_whose_training_footage_is_not_in_this_corpus(signdet, trained):
    edit(custom_corpus() / "recordings.csv", "s3", "S00")
    write("split.csv", SPLIT.replace("a,train\n", ""))
    command = ("evaluate", trained, *CUSTOM, *FROM_FILE, "dataset.exclude=[a]")

    assert "both have S00" in signdet.fails(*command, "split.independent=true")
    signdet(*command)
    assert result_of(only_run())["partitions"]["test_seen"]["signers"] == 1


@pytest.mark.parametrize("name", ["signer_independent", "Signer-Independent"])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("t,7,9,train\na,07,9,test", "both have 07"),
        ("t,x,9,train\nd,y,9,dev\na,y,9,test", "dev and test share no signer, but both have y"),
        ("t,NA,9,train\na,y,9,test", "are unknown"),
        ("a,y,9,test", "lists no training recordings"),
    ],
)
def test_score_holds_a_split_to_its_claim_of_independence(signdet, name, rows, message):
    write("t.csv", f"recording,signer,seconds,split\n{rows}\n")
    write("l.csv", "recording,start,end,label\na,0,5,signing\n")
    command = ("score", "l.csv", "--labels", "l.csv", "--table", "t.csv", "--out", "run")

    assert message in signdet.fails(*command, "--split", name)
    assert not Path("run").exists()
    signdet(*command, "--split", "original")


def test_score_refuses_footage_that_is_in_train_too(signdet):
    write("t.csv", "recording,signer,seconds,split,video\nt,x,9,train,v.mp4\na,y,9,test,v.mp4\n")
    write("l.csv", "recording,start,end,label\na,0,5,signing\n")

    message = signdet.fails("score", "l.csv", "--labels", "l.csv", "--table", "t.csv", "--out", "r")

    assert "a = t in both train and test" in message


def test_the_report_does_not_repeat_an_unchecked_claim_of_format_1(signdet):
    write("t.csv", "recording,signer,seconds,split\nt,x,9,train\na,x,9,test\n")
    write("l.csv", "recording,start,end,label\na,0,5,signing\n")
    signdet("score", "l.csv", "--labels", "l.csv", "--table", "t.csv", "--out", "runs/old")
    old = result_of("runs/old") | {"format": 1, "split": "signer_independent"}
    write("runs/old/result.json", json.dumps(old))

    signdet("report", "runs")

    report = json_of("runs/report.json")
    assert report["conditions"] == [] and report["unused"][0]["status"] == "leaking"


@pytest.mark.parametrize("column", ["partition", "Subset"])
def test_a_published_split_is_used_under_any_column_name(signdet, column):
    header, *rows = (custom_corpus() / "recordings.csv").read_text().splitlines()
    parts = ["test", "test", "val", "train", "train", "train"]
    lines = map(",".join, zip([header, *rows], [column, *parts], strict=True))
    write("corpus/recordings.csv", "\n".join(lines))

    output = signdet("train", *CUSTOM, "split=original", *BRIEF)

    assert in_test() == ["a", "b"] and "shuffled" not in output


def test_a_shuffle_says_that_it_is_one(signdet, demo_run):
    assert "its recordings were shuffled" in signdet("report", demo_run, "--out", "r.html")


@pytest.mark.parametrize(
    ("signers", "scored"),
    [("s2 s3 s4 s5", ["x", "y", "z"]), ("p q r s", ["y", "z"])],
    ids=["the ids tell who is who", "either may be the one it knows"],
)
def test_a_video_of_two_people_is_recognised_when_it_is_cropped(signers, scored):
    def person(name, signer, *footage):
        return Recording(name, signer, 2.0, (), footage=footage)

    poses = [
        person(name, f"s{n}", Footage(f"poses {n}"), Footage(f"video {n // 2}", shared=True))
        for n, name in enumerate("abcdef")
    ]
    parts = ("train", "train", "dev", "test", "test", "test")
    earlier = EarlierTraining(poses, Split(gather(zip(map(whole, poses), parts, strict=True))))
    halves = (0, 0, 320, 240), (320, 0, 640, 240)
    crops = [
        person(name, signer, Footage(f"video {n // 2}", halves[n % 2]))
        for n, (name, signer) in enumerate(zip("uvwxyz", f"s0 s1 {signers}".split(), strict=True))
    ]

    split = Learnt([earlier], crops, True).removed_from(AllForTest().split(crops))

    assert [excerpt.recording for excerpt in split.partitions["test"]] == scored


def test_evaluate_knows_a_video_that_two_people_with_their_own_poses_shared(signdet):
    rows = rows_of(custom_corpus() / "recordings.csv")
    for number in range(3):
        files.write_video(f"corpus/{number}.mp4", [files.plain(40 * number)] * 50)
    lines = [f"{','.join(row.values())},{n // 2}.mp4" for n, row in enumerate(rows)]
    write("corpus/recordings.csv", "\n".join(["recording,signer,pose,video", *lines]))
    write("split.csv", SPLIT)
    signdet("train", *CUSTOM, *FROM_FILE, *BRIEF, "output_dir=trained")
    for index in range(6):  # estimated again, so only the video is the same
        files.write_pose(f"corpus/poses/{index}.pose", files.skeleton(x=700 + index))

    signdet("evaluate", only_run("trained"), *CUSTOM, "same_signers=false")

    assert in_test() == ["e", "f"]  # d shares its video with c, who was in dev


@pytest.mark.parametrize(
    ("signer", "seconds", "kept"),
    [("anna", 10, [(6, 10)]), ("p7", 10, [(6, 10)]), ("anna", 8, []), ("p7", 8, [(0, 8)])],
    ids=["converted", "with new signer ids", "trimmed", "another recording"],
)
def test_other_content_under_a_known_recording_id(signer, seconds, kept):
    old = Recording("talk", "anna", 10, (), footage=(Footage("old"),))
    new = Recording("talk", signer, seconds, (), footage=(Footage("new"),))
    earlier = EarlierTraining([old], Split(gather([(Excerpt("talk", 0, 6), "train")])))

    split = Learnt([earlier], [new], True).removed_from(AllForTest().split([new]))

    assert [(excerpt.start, excerpt.end) for excerpt in split.partitions["test"]] == kept
