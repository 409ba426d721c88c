from pathlib import Path

import pytest

from signdet.core.errors import SigndetError
from signdet.core.recordings import Recording, Span
from signdet.splits.base import Excerpt
from signdet.splits.by_time import ByTime
from signdet.splits.leak_check import check_split
from tests.support import files
from tests.support.running import BRIEF, only_run, result_of

# 10 s are labelled: from 2 to 9, and from 15 to 18.
GAPS = tuple(Span(*times, "unlabelled") for times in ((0, 2), (9, 15), (18, 60)))


def test_the_labelled_time_of_each_recording_is_cut_by_the_ratios():
    recordings = [Recording("a", "anna", 60, GAPS), Recording("b", None, 5, ())]

    split = ByTime(ratios=[60, 20, 20]).split(recordings)

    assert split.partitions == {
        "train": (Excerpt("a", 0, 8), Excerpt("b", 0, 3)),
        "dev": (Excerpt("a", 8, 16), Excerpt("b", 3, 4)),
        "test": (Excerpt("a", 16, 60), Excerpt("b", 4, 5)),
    }
    for own in recordings:
        with pytest.raises(SigndetError, match="claims that train and dev share no signer"):
            check_split(ByTime(ratios=[1, 1, 1]).split([own]), "signer_independent", [own])


def test_one_video_of_one_person_trains_and_every_output_says_that_signers_are_shared(signdet):
    turns = [(start, start + 1) for start in range(0, 30, 2)]
    files.write_pose("own/a.pose", files.skeleton(30, signing=turns))
    files.write("own/recordings.csv", "recording,signer,pose\na,anna,a.pose\n")
    rows = "".join(f"a,{start},{end},signing\n" for start, end in turns)
    files.write("own/labels.csv", f"recording,start,end,label\n{rows}")
    corpus = "train", "dataset=custom", "dataset.root=own", *BRIEF
    assert "split=by_time" in signdet.fails(*corpus, "output_dir=refused")

    trained = signdet(*corpus, "split=by_time")
    reported, again = signdet("report", "runs"), signdet("evaluate", only_run(), "output_dir=again")

    assert result_of(only_run())["partitions"]["test"]["hours"] * 3600 == pytest.approx(6)
    pages = [Path(f"runs/report{end}").read_text() for end in (".html", ".json")]
    pages += [path.read_text() for path in Path("runs/report-files").glob("*accuracy*.tex")]
    assert all("share their signers" in text for text in (trained, reported, again, *pages))
