import gzip
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from pympi import Eaf

from signdet.corpora.dgs import DgsCorpus
from signdet.system.cache import FileCache
from tests.support import files
from tests.support.corpora import dgs_corpus, dgs_document, prepared_recordings, stretches
from tests.support.running import json_of, result_of, rows_of, runs_in

DGS = ("dataset=dgs", "dataset.root=dgs")
PICTURES = ("model=vgg_rnn", "features.backbone=resnet18.a1_in1k", "features.size=32")


def keep_frames(document, **counts):
    """Cut each named camera to so many frames. None takes the camera out."""
    path = Path(f"dgs/openpose/{document}_openpose.json.gz")
    cameras = {
        one["camera"]: one["frames"] for one in json.loads(gzip.decompress(path.read_bytes()))
    }
    for camera, count in counts.items():
        frames = cameras.pop(camera)
        if count is not None:
            cameras[camera] = {number: one for number, one in frames.items() if int(number) < count}
    files.write_archive(path, cameras)


def rate_of(recording):
    with h5py.File(next(Path("data").rglob(f"{recording}.h5"))) as file:
        return file.attrs["fps"]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return dgs_corpus(tmp_path_factory.mktemp("dgs"))


@pytest.fixture
def root(template):
    return Path(shutil.copytree(template, "dgs"))


@pytest.mark.parametrize(
    ("labels", "seconds"), [("translations", (5.36, 4.8)), ("glosses", (3.06, 3.2))]
)
def test_the_example_transcript_gives_its_known_durations(signdet, data, labels, seconds):
    dgs_document(Path("dgs"), "example", "a", "b", seconds=12)
    shutil.copyfile(data / "dgs/example.eaf", "dgs/eaf/example.eaf")

    signdet("prepare", *DGS, f"dataset.labels={labels}")

    sides = prepared_recordings().values()
    assert [sum(b - a for a, b in stretches(side)) for side in sides] == pytest.approx(seconds)
    assert [(side["signer"], side["duration"]) for side in sides] == [
        ("xyz-01", 12),
        ("xyz-02", 12),
    ]


def test_each_oddity_of_the_corpus_is_read_rightly_without_the_lists(signdet, root):
    shutil.rmtree(root / "split")

    signdet("prepare", *DGS)

    prepared = prepared_recordings()
    signers = {
        row["recording"]: row["signer"] for row in rows_of(next(Path("data").rglob("signers.csv")))
    }
    assert signers["1413485_1a1"] == signers["1000001_1a1"] == "ber-01"
    assert (signers["1000001_1b1"], signers["1000002_1b1"]) == ("ber-02", "")
    assert prepared["1000001_1b1"]["spans"] == []  # a listener: labelled, and not signing
    assert {name[:7] for name in prepared}.isdisjoint({"2000000", "1289910"})
    assert "2000000_1b1): unlabelled" in signdet.err and "1289910_1a1" in signdet.err
    for name, recording in prepared.items():
        assert recording["duration"] == (6 if name.startswith("1000003") else 3)
        with h5py.File(next(Path("data").rglob(f"{name}.h5"))) as file:
            features, fps = file["features"][()], file.attrs["fps"]
        assert fps == (25 if name in ("1177918_1b1", "1432043_1a1", "1432043_1b1") else 50)
        times = (np.arange(len(features)) + 0.51) / fps
        signing = sum(((a <= times) & (times < b) for a, b in stretches(recording)), 0 * times)
        assert features.shape[1] == 137
        assert np.count_nonzero((features[:, 100] > 1) != signing) == 0  # no bystander, no drift
    assert "official lists" in signdet.fails("train", *DGS, "split=original")


def test_the_papers_study_runs_to_a_report(signdet, root):
    signdet("prepare", "-m", "experiment=paper_dgs", "dataset.root=dgs")
    signdet("train", "-m", "experiment=paper_dgs", "dataset.root=dgs", "trainer.max_epochs=1")
    assert len(list(Path("data").rglob("corpus.json"))) == 1

    report = signdet("report", "runs")

    results = {result_of(run)["split"]: result_of(run) for run in runs_in("runs")}
    assert set(results) == {"original", "overlap_subset", "signer_independent"}
    parts = results["overlap_subset"]["partitions"]
    # Seen: ber-01 and ber-02. Unseen: mue-01 for 6 s and sh-04 for 3. One listener is unknown.
    assert [
        round(parts[name]["hours"] * 3600, 6) for name in ("test", "test_seen", "test_unseen")
    ] == [18, 6, 9]
    assert "signer unknown" in str(results["signer_independent"]["left_out"])
    for text in (
        "87.81",
        "85.29",
        "45.93",
        "PARTICIPANT",
        "14 of the 18 recordings in the official lists",
    ):
        assert text in report
    assert {gap["kind"] for gap in json_of("runs/report.json")["gaps"]} == {"groups", "protocols"}


@pytest.mark.parametrize(
    "fault", ["truncated", "no poses", "too short", "too long", "bad transcript"]
)
def test_a_bad_document_is_named_and_can_be_skipped(signdet, fault):
    root = Path("dgs")
    dgs_document(root, "1", "a", "b")
    dgs_document(root, "2", "c", "d", seconds=1.7 if fault == "too short" else 3)
    archive = root / "openpose/2_openpose.json.gz"
    if fault == "truncated":
        archive.write_bytes(archive.read_bytes()[:-50])
    elif fault == "no poses":
        archive.unlink()
    elif fault == "too long":
        frames = dict.fromkeys(("0", "20000"), files.openpose_frame(files.skeleton()[0]))
        files.write_archive(archive, {"a1": frames, "b1": frames})
    elif fault == "bad transcript":
        files.write(root / "eaf/2.eaf", "<ANNOTATION_DOCUMENT>")

    message = signdet.fails("prepare", *DGS)
    signdet("prepare", *DGS, "dataset.skip_bad=true")

    assert "2 recording(s) cannot be used" in message
    assert ("2.eaf" if fault == "bad transcript" else "2_openpose.json.gz") in message
    assert list(prepared_recordings()) == ["1_1a1", "1_1b1"]


def test_a_documents_rate_can_be_given(signdet):
    dgs_document(Path("dgs"), "7", "a", "b", rates=(20, 20))

    assert "+dataset.fps.DOCUMENT=RATE" in signdet.fails("prepare", *DGS)
    signdet("prepare", *DGS, "+dataset.fps.7=20")

    assert prepared_recordings()["7_1a1"]["duration"] == 3


@pytest.mark.parametrize("document", ["1432043", "1177918", "7"])
@pytest.mark.parametrize("rates", [(50, 50), (25, 25), (50, 25), (25, 50)])
def test_each_cameras_rate_follows_the_transcript(signdet, document, rates):
    dgs_document(Path("dgs"), document, "a", "b", rates)

    signdet("prepare", *DGS)

    assert (rate_of(f"{document}_1a1"), rate_of(f"{document}_1b1")) == rates
    assert [side["duration"] for side in prepared_recordings().values()] == [3, 3]


def test_a_camera_that_ends_early_beside_a_whole_one_is_not_taken_for_a_slow_one(signdet):
    dgs_document(Path("dgs"), "7", "a", "b")
    keep_frames("7", b1=70)  # at 25 fps, just the transcript's 2.8 s

    assert "7_1b1 lasts 1.4 s at 50 fps" in signdet.fails("prepare", *DGS)


def test_a_label_is_clipped_where_the_poses_lack_their_last_frames(signdet):
    dgs_document(Path("dgs"), "7", "a", "b", seconds=15)
    files.write_eaf("dgs/eaf/7.eaf", {"Deutsche_Übersetzung_B": ("b", [(1.8, 15)])})
    keep_frames("7", b1=740)

    signdet("prepare", *DGS)

    assert stretches(prepared_recordings()["7_1b1"]) == [(1.8, 14.8)]


@pytest.mark.parametrize("document", ["1429709-16344227-16451821", "7"])
@pytest.mark.parametrize(("frames", "features"), [(None, ()), (0, ()), (None, PICTURES)])
def test_a_document_with_one_camera_gives_the_side_that_is_there(
    signdet, document, frames, features
):
    dgs_document(Path("dgs"), document, "a", None)
    keep_frames(document, b1=frames)
    if features:
        files.write_video(f"dgs/videos/{document}/{document}_1a1.mp4", [files.plain(9)] * 150, 50)

    signdet("prepare", *DGS, *features)

    assert list(prepared_recordings()) == [f"{document}_1a1"]
    assert f"Left out 1 recording(s) ({document}_1b1)" in signdet.err


def test_a_video_that_was_filmed_but_not_fetched_stops_picture_features(signdet):
    dgs_document(Path("dgs"), "7", "a", None)
    files.write_video("dgs/videos/7/7_1a1.mp4", [files.plain(9)] * 150, fps=50)

    assert "7_1b1.mp4 does not exist" in signdet.fails("prepare", *DGS, *PICTURES)


def test_an_archive_with_neither_camera_is_a_fault(signdet):
    dgs_document(Path("dgs"), "7", "a", "b")
    keep_frames("7", a1=None, b1=None)

    assert "2 recording(s) cannot be used" in signdet.fails("prepare", *DGS)


def test_a_known_bad_document_with_an_unreadable_transcript_is_named_and_passed_over(signdet):
    for name in ("1", "1245887"):
        dgs_document(Path("dgs"), name, f"a{name}", f"b{name}")
    files.write("dgs/eaf/1245887.eaf", "<ANNOTATION_DOCUMENT>")

    signdet("prepare", *DGS)

    assert list(prepared_recordings()) == ["1_1a1", "1_1b1"]
    assert "(1245887_1a1, 1245887_1b1)" in signdet.err and "not a whole ELAN file" in signdet.err


@pytest.mark.parametrize(
    ("labels", "tiers"),
    [
        ("translations", ["Deutsche_Übersetzung_"]),
        ("glosses", ["Lexem_Gebärde_r_", "Lexem_Gebärde_l_"]),
    ],
)
def test_real_transcripts_give_their_signers_and_the_labels_that_pympi_reads(data, labels, tiers):
    Path("dgs").mkdir()
    Path("dgs/eaf").symlink_to(data / "dgs/eaf")

    catalogue = DgsCorpus(root="dgs", labels=labels).scan(FileCache(Path("cache")))

    assert catalogue.left_out == []
    signers = ["ber-36", None, "ber-12", "ber-13", "ber-54", "ber-15"]
    assert [entry.signer for entry in catalogue.entries] == signers
    for entry in catalogue.entries:
        transcript, side = Eaf(entry.origin, suppress_version_warning=True), entry.id[-2].upper()
        expected, found = np.zeros((2, 700_000), dtype=bool)  # by the millisecond
        for tier in {tier + side for tier in tiers} & set(transcript.get_tier_names()):
            for start, end, _ in transcript.get_annotation_data_for_tier(tier):
                expected[start:end] = True
        for span in entry.labels.spans:
            found[round(1000 * span.start) : round(1000 * span.end)] = span.label == "signing"
        assert np.array_equal(found, expected) and found.any() == (entry.signer is not None)


def test_real_transcripts_fit_poses_of_their_videos_lengths(signdet, data):
    Path("dgs").mkdir()
    Path("dgs/eaf").symlink_to(data / "dgs/eaf")
    seconds = {row["recording"]: float(row["seconds"]) for row in rows_of(data / "dgs/videos.csv")}
    person, nobody = files.openpose_frame(files.skeleton()[0]), files.openpose_frame()
    for path in Path("dgs/eaf").iterdir():
        frames = {str(n): nobody for n in range(round(50 * seconds[f"{path.stem}_1a1"]))}
        frames |= {"0": person, "1": person}
        files.write_archive(
            f"dgs/openpose/{path.stem}_openpose.json.gz", {"a1": frames, "b1": frames}
        )

    signdet("prepare", *DGS, "features.points=body")

    durations = {name: one["duration"] for name, one in prepared_recordings().items()}
    assert len(durations) == 6 and durations.items() <= seconds.items()


def test_videos_serve_the_picture_model_and_are_asked_for_by_name(signdet):
    dgs_document(Path("dgs"), "1", "a", "b")
    assert "1_1a1.mp4 does not exist, and these features need video" in signdet.fails(
        "prepare", *DGS, *PICTURES
    )
    for side in ("1a1", "1b1"):
        files.write_video(f"dgs/videos/1/1_{side}.mp4", [files.plain(9)] * 150, fps=50)

    signdet("prepare", *DGS, *PICTURES)

    with h5py.File(next(Path("data").rglob("1_1b1.h5"))) as file:
        assert file["features"].shape == (75, 512)


@pytest.mark.parametrize("dataset", ["dgs", "siw", "custom"])
def test_an_empty_or_unset_root_is_named(signdet, dataset):
    assert f"holds no {dataset} corpus" in signdet.fails(
        "prepare", f"dataset={dataset}", "dataset.root=."
    )
    assert "dataset.root is not set" in signdet.fails("prepare", f"dataset={dataset}")


@pytest.mark.parametrize("empty", [{}, {"Deutsche_Übersetzung_B": ("b", [])}])
def test_a_side_with_glosses_but_no_translations_is_unlabelled_and_not_silent(signdet, empty):
    dgs_document(Path("dgs"), "1", "a", "b")
    tiers = {"Deutsche_Übersetzung_A": ("a", [(0, 1)]), "Lexem_Gebärde_r_B": ("b", [(1, 2)])}
    files.write_eaf("dgs/eaf/1.eaf", tiers | empty)

    signdet("prepare", *DGS)

    assert list(prepared_recordings()) == ["1_1a1"]


def test_shards_finish_the_corpus_in_spite_of_a_document_that_is_known_to_be_broken(signdet, root):
    output = signdet("prepare", "-m", *DGS, "shards=2", "shard=0,1")

    assert "14 recordings" in output
