from collections import Counter
from pathlib import Path

import pytest

from tests.support.corpora import prepared_recordings
from tests.support.dgs import whole_corpus
from tests.support.running import result_of, rows_of, runs_in


def test_all_official_videos_run_to_the_papers_report(signdet, data):
    table = data / "dgs/videos.csv"
    durations = whole_corpus("dgs", table)
    archives = [path.read_bytes()[10:] for path in Path("dgs/openpose").iterdir()]  # past the date
    assert len(set(archives)) == len(archives) == 313

    signdet("train", "-m", "experiment=paper_dgs", "dataset.root=dgs", "trainer.max_epochs=1")
    report = signdet("report", "runs")

    prepared = {name: one["duration"] for name, one in prepared_recordings().items()}
    assert prepared == pytest.approx(durations)
    assert "613 of the 613 recordings in the official lists" in report
    results = {result["split"]: result for result in map(result_of, runs_in("runs"))}
    assert {name: result["status"] for name, result in results.items()} == dict.fromkeys(
        ("original", "overlap_subset", "signer_independent"), "finished"
    )
    seconds = Counter()
    for row in rows_of(table):
        seconds[row["split"]] += durations[row["recording"]]
    for name in ("dev", "test"):
        scored = results["original"]["partitions"][name]["hours"] * 3600
        assert scored == pytest.approx(seconds[name])
