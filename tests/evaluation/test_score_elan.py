from pathlib import Path

import pytest

from tests.support import files
from tests.support.outputs import write_tiers
from tests.support.running import result_of, rows_of

GLOSSES = {"Gloss L": ("Anna", [(1, 2), (2.2, 3)]), "Gloss R": ("Anna", [(3.4, 4), (7, 8)])}
SCORE = ("score", "talk.eaf", "--labels", "talk.eaf", "--table", "table.csv", "--out", "run")
TIERS = ("--label-tier", "Gloss*")


@pytest.fixture(autouse=True)
def talk(in_a_folder_of_its_own):
    """In the video's time, which is a second ahead of the file's, we predict from 2 to 5 s."""
    files.write_eaf("talk.eaf", GLOSSES, [("talk.mp4", 1)])
    write_tiers(Path("talk.eaf"), {"signing": [(2, 5)]}, None, ["talk"], False)
    files.write("table.csv", "recording,signer,seconds,split\ntalk_Anna,Anna,11,test\n")


@pytest.mark.parametrize(
    ("options", "seconds", "wrong"),
    [((), 10, 0.2 + 0.4 + 1), (("--partial",), 7, 1.6), (("--close-gaps", 0.4), 10, 1)],
)
def test_a_predicted_tier_is_scored_against_the_glosses(signdet, options, seconds, wrong):
    signdet(*SCORE, *TIERS, *options)

    test = result_of("run")["partitions"]["test"]
    assert (test["hours"] * 3600, test["accuracy"]) == pytest.approx((seconds, 1 - wrong / seconds))


def test_a_folder_of_another_tools_tiers_is_scored_against_a_table(signdet):
    files.write_eaf("theirs/deep/talk.eaf", {"SIGN": (None, [(0, 2)]), "Notes": (None, [])})
    files.write("labels.csv", "recording,start,end,label\ntalk_Anna,0,3.1,signing\n")
    command = ("score", "theirs", "--labels", "labels.csv", *SCORE[4:])
    assert "--prediction-tier one of SIGN, Notes" in signdet.fails(*command)

    signdet(*command, "--prediction-tier", "SIGN")

    test = result_of("run")["partitions"]["test"]
    assert (test["hours"] * 3600, test["accuracy"]) == pytest.approx((11, 0.9))


def test_no_tier_is_scored_against_itself_for_two_people_or_after_corrections(signdet):
    assert "--label-tier" in signdet.fails(*SCORE)
    assert "would be the labels" in signdet.fails(*SCORE, *TIERS, "--prediction-tier", "Gloss L")

    files.write_eaf("two.eaf", {"A": ("a", [(0, 1)]), "B": ("b", [(1, 2)]), "P": ("", [(0, 2)])})
    files.write("two.csv", "recording,signer,seconds,split\ntwo_a,a,3,test\ntwo_b,b,3,test\n")
    two = ("score", "two.eaf", "--labels", "two.eaf", "--table", "two.csv", "--out", "run")
    assert "PARTICIPANT" in signdet.fails(*two, "--label-tier", "[AB]", "--prediction-tier", "P")

    files.edit("talk.eaf", ">signing<", ">checked<")
    assert "--prediction-tier" in signdet.fails(*SCORE, *TIERS)
    signdet(*SCORE, *TIERS, "--prediction-tier", "signing")
    assert result_of("run")["notes"] == ["Somebody has corrected the predictions for talk_Anna."]


def test_a_copy_of_the_predictions_is_no_label(signdet):
    files.write("truth/talk.eaf", Path("talk.eaf").read_bytes())

    said = signdet.fails("score", "talk.eaf", "--labels", "truth", *SCORE[4:], "--label-tier", "s*")

    assert "talk.eaf (signing): signdet predicted these tiers" in said


@pytest.mark.parametrize(
    "options", [("--label-tier", "Nix*"), (*TIERS, "--prediction-tier", "Nix*")]
)
def test_a_pattern_that_matches_nothing_lists_the_tiers(signdet, options):
    said = signdet.fails(*SCORE, *options)

    assert (
        f"no tier matches 'Nix*'. Its tiers are Gloss L, Gloss R, signing. Give {options[-2]}"
        in said
    )


def test_import_closes_the_gaps_between_the_glosses_of_both_hands(signdet):
    signdet("import-eaf", ".", "--tiers", "Gloss*", "--close-gaps", 0.4, "--out", "corpus")

    rows = [row for row in rows_of("corpus/labels.csv") if row["label"] == "signing"]
    assert [(float(row["start"]), float(row["end"])) for row in rows] == [(2, 5), (8, 9)]
