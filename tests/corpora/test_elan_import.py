import shutil
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

from tests.support import files
from tests.support.corpora import prepared_recordings, stretches
from tests.support.running import needs_mediapipe, rows_of

IMPORT = ("import-eaf", "elan", "--tiers", "Gloss*", "--out", "corpus")


def labels():
    return [tuple(row.values()) for row in rows_of("corpus/labels.csv")]


def test_hands_are_joined_offsets_applied_and_the_unannotated_end_is_unlabelled(signdet):
    for name in ("cam_Anna", "cam_Ben"):
        files.write_video(f"elan/media/{name}.mp4", [files.plain(9)] * 250)
    tiers = {
        "Gloss L 1": ("Anna", [(1, 2)]),
        "Gloss R 1": ("Anna", [(1.5, 3)]),
        "Gloss R 2": ("Ben", [(3, 4)]),
        "Comments": ("Ben", [(0, 9)]),
    }
    files.write_eaf(
        "elan/talk.eaf", tiers, [("file:///C:/old/cam_Anna.mp4", 0), ("cam_Ben.mp4", 0.5)]
    )

    signdet(*IMPORT)

    assert [list(row.values()) for row in rows_of("corpus/recordings.csv")] == [
        ["talk_Anna", "Anna", "../elan/media/cam_Anna.mp4", ""],
        ["talk_Ben", "Ben", "../elan/media/cam_Ben.mp4", ""],
    ]
    assert labels() == [
        ("talk_Anna", "1.0", "3.0", "signing"),
        ("talk_Anna", "4.0", "10.0", "unlabelled"),
        ("talk_Ben", "0.0", "0.5", "unlabelled"),
        ("talk_Ben", "3.5", "4.5", "signing"),
        ("talk_Ben", "4.5", "10.0", "unlabelled"),
    ]
    assert "exists already" in signdet.fails(*IMPORT, "--complete")
    signdet(*IMPORT, "--complete", "--force")
    assert [row[3] for row in labels()] == ["signing", "unlabelled", "signing"]


def test_a_transcript_in_the_dgs_form_finds_each_sides_camera(signdet, data):
    for camera in ("1a1", "1b1", "1c"):
        files.write_video(f"elan/example_{camera}.mp4", [files.plain(9)] * 300)
    shutil.copy(data / "dgs/example.eaf", "elan")

    signdet("import-eaf", "elan", "--tiers", "Lexem_Gebärde_*", "--out", "corpus")

    found = [(row["signer"], row["video"][-7:]) for row in rows_of("corpus/recordings.csv")]
    assert found == [("xyz-01", "1a1.mp4"), ("xyz-02", "1b1.mp4")]


def test_a_pattern_that_matches_nothing_lists_the_tiers(signdet):
    files.write_eaf("elan/a.eaf", {"RH": ("x", [(0, 1)]), "LH": ("x", [])})

    assert "no tier matches 'Gloss*'. Its tiers are LH, RH" in signdet.fails(*IMPORT)


def test_a_video_that_cannot_be_told_is_asked_for(signdet):
    files.write_eaf("elan/a.eaf", {"Gloss": ("x", [(0, 1)])}, [("one.mp4", 0), ("two.mp4", 2)])

    assert "--video 'x=PATTERN'" in signdet.fails(*IMPORT)
    signdet(*IMPORT, "--video", "x=two*")
    assert labels()[1:] == [("a_x", "2.0", "3.0", "signing"), ("a_x", "3.0", "inf", "unlabelled")]


@needs_mediapipe
def test_two_people_in_one_picture_become_two_recordings(signdet, data):
    signer, speaker = (
        files.pictures_of(data / f"sample/videos/{n}") for n in ("01422.mp4", "bbaf2n.mpg")
    )
    halves = [
        [np.array(Image.fromarray(p).resize((480, 360))) for p in own[:60]]
        for own in (signer, speaker)
    ]
    files.write_video("elan/talk.mp4", [np.hstack(pair) for pair in zip(*halves, strict=True)], 30)
    tiers = {"Gloss 1": ("Anna", [(0.8, 2)]), "Gloss 2": ("Ben", [(0, 0.1)])}
    files.write_eaf("elan/talk.eaf", tiers, [("talk.mp4", 0)])
    custom = ("dataset=custom", "dataset.root=corpus")

    signdet(*IMPORT)
    assert "Give each a crop" in signdet.fails("prepare", *custom)
    signdet(*IMPORT, "--crop", "Anna=left", "--crop", "Ben=right", "--force")
    signdet("signers", "corpus/recordings.csv", "--out", "signers.csv", "--gallery", 3)
    signdet("prepare", *custom)
    signdet(
        "prepare",
        *custom,
        "data_dir=pictures",
        "model=vgg_rnn",
        "features.backbone=resnet18.a1_in1k",
        "features.fps=2",
    )

    def features(folder, name):
        with h5py.File(next(Path(folder).rglob(f"talk_{name}.h5"))) as file:
            return file["features"][()].astype(float)

    assert [row["signer"] for row in rows_of("signers.csv")] == ["signer-001", "signer-002"]
    prepared = prepared_recordings()
    assert (stretches(prepared["talk_Anna"]), stretches(prepared["talk_Ben"])) == (
        [(0.8, 2)],
        [(0, 0.1)],
    )
    assert features("data", "Anna")[:, 6:].mean() > 10 * features("data", "Ben")[:, 6:].mean()
    anna, ben = features("pictures", "Anna"), features("pictures", "Ben")
    assert np.linalg.norm(anna[0] - ben[0]) > 2 * np.linalg.norm(ben[0] - ben[1])
