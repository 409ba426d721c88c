import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from signdet import import_eaf
from tests.support import files
from tests.support.corpora import prepared_recordings, stretches
from tests.support.outputs import contents, on_different_drives
from tests.support.running import needs_mediapipe, rows_of

IMPORT = ("import-eaf", "elan", "--tiers", "Gloss*", "--out", "corpus")


def labels():
    return [tuple(row.values()) for row in rows_of("corpus/labels.csv")]


def test_hands_are_joined_offsets_applied_and_unannotated_ends_are_what_the_user_says(signdet):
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

    signdet(*IMPORT, "--partial")

    assert [list(row.values()) for row in rows_of("corpus/recordings.csv")] == [
        ["talk_Anna", "Anna", "../elan/media/cam_Anna.mp4", ""],
        ["talk_Ben", "Ben", "../elan/media/cam_Ben.mp4", ""],
    ]
    assert labels() == [
        ("talk_Anna", "0.0", "1.0", "unlabelled"),
        ("talk_Anna", "1.0", "3.0", "signing"),
        ("talk_Anna", "3.0", "10.0", "unlabelled"),
        ("talk_Ben", "0.0", "3.5", "unlabelled"),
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
    assert labels() == [("a_x", "0.0", "2.0", "unlabelled"), ("a_x", "2.0", "3.0", "signing")]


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


def test_empty_tiers_and_files_without_the_tiers_are_the_users_to_explain(signdet):
    files.write_eaf("elan/a.eaf", {"Gloss A": ("Anna", [(1, 2)]), "Gloss B": ("Ben", [])})
    files.write_eaf("elan/b.eaf", {"Gloss": ("Cem", [])})
    anna = [("a_Anna", "1.0", "2.0", "signing")]

    assert "have no label (a_Ben, b_Cem)" in signdet.fails(*IMPORT)
    assert "have no label (b_Cem)" in signdet.fails(*IMPORT, "--complete")
    signdet(*IMPORT, "--without-labels", "not_signing")
    assert labels() == [*anna, ("a_Ben", "1.0", "2.0", "other"), ("b_Cem", "0.0", "inf", "other")]

    files.write_eaf("elan/c.eaf", {"Glos": ("Dora", [(0, 1)])})
    refusal = signdet.fails(*IMPORT, "--force", "--without-labels", "not_signing")
    assert "c.eaf. The first has the tiers Glos" in refusal
    signdet(*IMPORT, "--force", "--without-labels", "leave_out")
    assert "c.eaf, a_Ben, b_Cem" in signdet.err
    assert labels() == [*anna, ("a_Ben", "0.0", "inf", "unlabelled")]


def test_tiers_without_a_participant_are_one_persons_only_if_they_are_hands(signdet):
    files.write_eaf("elan/a.eaf", {"GlossL": ("", [(0, 1)]), "GlossR": ("", [(1, 2)])})
    signdet(*IMPORT)
    files.write_eaf("elan/a.eaf", {"Gloss_A": ("", [(0, 1)]), "Gloss_B": ("", [(1, 2)])})

    assert "--one-signer" in signdet.fails(*IMPORT, "--force")
    signdet(*IMPORT, "--force", "--one-signer")
    assert labels()[0] == ("a", "0.0", "2.0", "signing")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--crop Anna=left --crop anna=right", "--crop gives 'Anna' left and right"),
        ("--crop A*=left --crop *a=right", "--crop gives 'Anna' left and right"),
        ("--video Anna=a* --video Anna=b*", "--video gives 'Anna' a* and b*"),
        ("--crop Ana=left", "no participant 'Ana'"),
        ("--crop left", "Write PARTICIPANT=VALUE"),
        ("--media nowhere", "no such folder"),
        ("--complete --partial", "both complete and partial"),
        ("--close-gaps -1", "close_gaps is -1"),
        ("--close-gaps nan", "close_gaps is nan"),
    ],
)
def test_options_that_clash_or_do_nothing_are_refused(signdet, options, message):
    files.write_eaf("elan/a.eaf", {"Gloss": ("Anna", [(0, 1)])})

    assert message in signdet.fails(*IMPORT, *options.split())
    assert not Path("corpus").exists()


def test_a_name_counts_before_a_pattern(signdet):
    files.write_eaf("elan/a.eaf", {"Gloss 1": ("Anna", [(0, 1)]), "Gloss 2": ("Ben", [(0, 1)])})

    signdet(*IMPORT, "--crop", "*=left", "--crop", "ben=right")

    assert [row["crop"] for row in rows_of("corpus/recordings.csv")] == ["left", "right"]


def test_python_imports_with_a_dict_of_crops():
    files.write_eaf("elan/a.eaf", {"Gloss 1": ("Anna", [(0, 1)]), "Gloss 2": ("Ben", [(0, 1)])})

    corpus = import_eaf("elan", tiers="Gloss*", out="corpus", crop={"Ben": "right"})

    assert [one.id for one in corpus.recordings] == ["a_Anna", "a_Ben"]
    assert [row["crop"] for row in rows_of(corpus.table)] == ["", "right"]


def test_a_table_of_the_users_stays_and_no_half_corpus_appears(signdet):
    files.write_eaf("elan/a.eaf", {"Gloss": ("Anna", [(0, 1)])})
    files.write("corpus/labels.csv", "mine")

    assert "labels.csv" in signdet.fails(*IMPORT)
    assert contents("corpus") == {"labels.csv": b"mine"}


def test_a_video_on_another_drive_gets_its_whole_path(signdet, monkeypatch):
    video = files.write_video("elan/a.mp4", [files.plain(9)] * 25)
    files.write_eaf("elan/a.eaf", {"Gloss": ("Anna", [(0, 1)])}, [("a.mp4", 0)])
    on_different_drives(monkeypatch)

    signdet(*IMPORT)

    assert rows_of("corpus/recordings.csv")[0]["video"] == video.resolve().as_posix()


@pytest.mark.parametrize(
    ("links", "kind", "start"),
    [
        ([("file:///elsewhere/talk.mp4", 1)], "audio/x-wav", 2),
        ([("https://example.org/1413485_1a1.mp4", 1)], "video/mp4", 2),
        ([("https://example.org/1_1a1.mp4", 1), ("https://example.org/1_1c.mp4", 1)], "video/*", 2),
        ([("talk.wav", 1)], "audio/x-wav", 1),
        ([], "", 1),
    ],
)
@pytest.mark.parametrize("given", ["elan", "elan/talk.eaf"])
def test_the_video_beside_a_file_is_found_however_it_is_linked(links, kind, start, given):
    video = files.write_video("elan/talk.mp4", [files.plain(9)] * 5, 1)
    eaf = files.write_eaf("elan/talk.eaf", {"Gloss": ("Anna", [(1, 2)])}, links)
    eaf.write_text(eaf.read_text().replace("video/mp4", kind))

    (recording,) = import_eaf(given, tiers="Gloss", out="corpus").recordings

    assert recording.video.samefile(video)
    assert labels()[-1] == ("talk_Anna", f"{start}.0", f"{start + 1}.0", "signing")


def test_one_video_stands_in_for_a_camera_each_and_is_prepared_only_with_crops(signdet):
    files.write_video("elan/talk.mp4", [files.plain(9)] * 5, 1)
    tiers = {"Gloss_A": ("Anna", [(1, 2)]), "Gloss_B": ("Ben", [(2, 3)])}
    files.write_eaf("elan/talk.eaf", tiers, [(f"https://example.org/1{x}1.mp4", 0) for x in "ab"])

    signdet(*IMPORT)

    assert [row["video"] for row in rows_of("corpus/recordings.csv")] == ["../elan/talk.mp4"] * 2
    assert "Give each a crop" in signdet.fails("prepare", "dataset=custom", "dataset.root=corpus")


def test_a_folder_of_textgrids_is_told_what_it_holds(signdet):
    files.write("elan/talk.TextGrid", 'File type = "ooTextFile"\n')

    assert "talk.TextGrid: seems to be a Praat TextGrid" in signdet.fails(*IMPORT)
