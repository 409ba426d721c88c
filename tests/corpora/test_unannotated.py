"""One rule for time that nobody annotated, wherever the labels come from."""

from pathlib import Path

import pytest

import signdet as package
from signdet.core.errors import SigndetError
from signdet.formats.recordings_jsonl import read_recordings
from tests.support import files
from tests.support.outputs import write_tiers
from tests.support.running import result_of

SECONDS = 60
CUSTOM = ("dataset=custom", "dataset.root=corpus", "workers=1")
OWN_CORPUS = """
import json
import signdet

class Talks(signdet.ListedCorpus):
    def recordings(self):
        labels = json.loads((self.folder / "labels.json").read_text())
        yield signdet.Listing("talk", "Anna", labels, pose="talk.pose")
"""


@pytest.fixture(autouse=True)
def talk(in_a_folder_of_its_own):
    files.write_pose("corpus/talk.pose", files.skeleton(SECONDS, fps=10), fps=10)
    files.write("corpus/recordings.csv", "recording,signer,pose\ntalk,Anna,talk.pose\n")
    files.write("table.csv", f"recording,signer,seconds,split\ntalk,Anna,{SECONDS},test\n")
    files.write("found.csv", "recording,start,end\ntalk,0,inf\n")


def write_labels(signing):
    rows = "".join(f"talk,{start},{end},signing\n" for start, end in signing)
    files.write("corpus/labels.csv", f"recording,start,end,label\n{rows}")


def write_glosses(signing):
    files.write_video("in/talk.mp4", [files.plain(9)] * SECONDS, fps=1)
    files.write_eaf("in/talk.eaf", {"Gloss": ("", signing)}, [("talk.mp4", 0)])


def signing_and_other(folder):
    (path,) = Path(folder).rglob("recordings.jsonl")
    (recording,) = read_recordings(path)
    signing, _, other = recording.class_seconds()
    return signing, other


def prepared(answer, *overrides, **options):
    overrides = overrides or CUSTOM
    package.prepare(*overrides, *(f"++dataset.{name}=true" for name in answer), **options)
    return signing_and_other("data")


def prepared_after_the_import():
    """What the import was told must hold without being said again."""
    files.write("corpus/recordings.csv", "recording,pose\ntalk,talk.pose\n")
    return prepared({})


def from_labels_csv(signing, answer):
    write_labels(signing)
    return prepared(answer)


def from_eaf_column(signing, answer):
    write_glosses(signing)
    files.write(
        "corpus/recordings.csv", "recording,pose,eaf,tier\ntalk,talk.pose,../in/talk.eaf,G*"
    )
    return prepared(answer)


def from_own_class(signing, answer):
    files.write("corpus/labels.json", str([[*one, "signing"] for one in signing]).replace("'", '"'))
    files.write("mine/talks.py", OWN_CORPUS)
    yaml = "defaults: [_shared, _self_]\n_target_: talks.Talks\nroot: corpus\n"
    files.write("mine/dataset/talks.yaml", yaml)
    return prepared(answer, "dataset=talks", "workers=1", config_dir="mine")


def from_import_eaf(signing, answer):
    write_glosses(signing)
    package.import_eaf("in", tiers="Gloss", out="corpus", force=True, **answer)
    return prepared_after_the_import()


def from_import_subtitles(signing, answer):
    files.write_video("in/talk.mp4", [files.plain(9)] * SECONDS, fps=1)
    cues = "".join(f"\n00:{start:02}.000 --> 00:{end:02}.000\nword\n" for start, end in signing)
    files.write("in/talk.vtt", f"WEBVTT\n{cues}")
    package.import_subtitles("in", out="corpus", force=True, **answer)
    return prepared_after_the_import()


def from_score(signing, answer):
    write_labels(signing)
    package.score("found.csv", labels="corpus/labels.csv", table="table.csv", out="run", **answer)
    return signing_and_other("run")


def from_score_of_elan(signing, answer):
    write_glosses(signing)
    package.score("found.csv", labels="in", label_tier="G*", table="table.csv", out="run", **answer)
    return signing_and_other("run")


every_source = pytest.mark.parametrize(
    "source",
    [
        *(from_labels_csv, from_eaf_column, from_own_class),
        *(from_import_eaf, from_import_subtitles, from_score, from_score_of_elan),
    ],
)


@every_source
@pytest.mark.parametrize(("answer", "other"), [("complete", 60 - 14), ("partial", 2)])
def test_long_stretches_stop_the_command_until_the_user_says_what_they_are(source, answer, other):
    signing = [(3, 8), (10, 15), (40, 44)]

    named = r"talk \(0 to 3 s, 15 to 40 s, 44 to 60 s\).*complete.*partial"
    with pytest.raises(SigndetError, match=named):
        source(signing, {})

    assert source(signing, {answer: True}) == pytest.approx((14, other))


@every_source
def test_stretches_of_up_to_ten_seconds_are_pauses(source):
    assert source([(4, 20), (30, 54)], {}) == pytest.approx((40, 20))


@pytest.mark.parametrize("start", [0, 5, 11])
def test_both_ends_count_as_one_stretch(start):
    with pytest.raises(SigndetError, match="nobody annotated"):
        from_score([(start, start + 49)], {})


@pytest.mark.parametrize("first", [0, 1, 25, 48])
def test_the_same_glosses_give_the_same_accuracy_wherever_they_lie(signdet, first):
    write_glosses([(first + n, first + n + 0.8) for n in range(10)])
    write_tiers(Path("in/talk.eaf"), {"signing": [(0, SECONDS)]}, None, ["talk"], False)
    command = ("score", "in", "--labels", "in", "--label-tier", "G*", "--table", "table.csv")
    assert "add --partial" in signdet.fails(*command, "--out", "run")

    signdet(*command, "--out", "run", "--partial")

    assert result_of("run")["partitions"]["test"]["accuracy"] == pytest.approx(8 / 9.8)


def test_a_hole_in_which_the_partner_signs_is_listening_but_an_early_end_is_asked_about(signdet):
    files.write_video("in/talk.mp4", [files.plain(9)] * SECONDS, fps=1)
    tiers = {"G1": ("Anna", [(0, 5), (55, 60)]), "G2": ("Ben", [(5, 55)])}
    files.write_eaf("in/talk.eaf", tiers, [("talk.mp4", 0)])
    command = ("import-eaf", "in", "--tiers", "G*", "--out", "imported", "--force")
    signdet(*command)
    assert "talk_Anna,5.0,55.0,other" in Path("imported/labels.csv").read_text()

    files.write_eaf("in/talk.eaf", {**tiers, "G1": ("Anna", [(0, 5)])}, [("talk.mp4", 0)])

    assert "annotated: talk_Anna (5 to 60 s). " in signdet.fails(*command)


def test_without_a_video_the_import_leaves_the_end_to_the_corpus():
    files.write_eaf("in/talk.eaf", {"Gloss": ("", [(1, 5)])})
    package.import_eaf("in", tiers="Gloss", out="corpus", force=True)

    with pytest.raises(SigndetError, match=r"talk \(0 to 1 s, 5 to 60 s\)"):
        prepared_after_the_import()


def test_rows_in_the_labels_answer_the_question_too():
    rows = "talk,0,20,other\ntalk,20,30,signing\ntalk,30,inf,unlabelled\n"
    files.write("corpus/labels.csv", f"recording,start,end,label\n{rows}")

    assert prepared({}) == pytest.approx((10, 20))


def test_a_long_recording_that_a_class_lists_without_labels_is_asked_about():
    with pytest.raises(SigndetError, match=r"talk \(0 to 60 s\)"):
        from_own_class([], {})


def test_skip_bad_is_no_answer_and_an_excluded_recording_needs_none():
    write_labels([(0, 30)])
    files.write_pose("corpus/short.pose", files.skeleton())
    files.write("corpus/recordings.csv", "recording,pose\ntalk,talk.pose\nshort,short.pose\n")
    files.edit("corpus/labels.csv", "talk,", "short,0,1,signing\ntalk,")
    with pytest.raises(SigndetError, match="nobody annotated"):
        package.prepare(*CUSTOM, "dataset.skip_bad=true")

    package.prepare(*CUSTOM, "dataset.exclude=[talk]")

    # The prepared corpus holds it all the same, and may be opened without the exclusion.
    stored = {r.id: r for r in read_recordings(next(Path("data").rglob("recordings.jsonl")))}
    assert stored["talk"].labelled() == [(0, 30)]


def test_score_asks_only_about_time_that_it_scores():
    write_labels([(20, 30)])
    files.edit("corpus/labels.csv", "talk,", "old,0,1,signing\ntalk,")
    rows = "old,Ben,60,0,60,train\ntalk,Anna,60,20,30,test\n"
    files.write("table.csv", f"recording,signer,seconds,start,end,split\n{rows}")

    run = package.score("found.csv", labels="corpus/labels.csv", table="table.csv", out="run")

    assert run.result.partitions["test"].accuracy == 1
