"""Synthetic corpora of 10 and 100 hours with DGS's 137 points at 50 fps. Takes 12 GB of disk."""

import shutil

from benchmarks.measure import signdet


def stages(folder, hours):
    """Seconds and peak megabytes."""
    corpus = (
        *(
            f"dataset.regulars={3 * hours}",
            "dataset.takes=2",
            "dataset.visitors=0",
            "dataset.seconds=600",
        ),
        *("dataset.fps=50", "dataset.skeleton=openpose", "features.points=all"),
    )
    prepared = signdet(folder, "prepare", *corpus)
    trained = signdet(folder, "train", *corpus, "trainer.max_epochs=1")
    reported = signdet(folder, "report", "runs")
    (began,), (ended,) = trained.when("Overlap"), trained.when("Epoch")
    for name in ("data", "runs"):
        shutil.rmtree(folder / name)
    return {
        "preparing": (prepared.seconds, prepared.megabytes),
        "an epoch": (ended - began, trained.megabytes),
        "scoring": (trained.seconds - ended, trained.megabytes),
        "the report": (reported.seconds, reported.megabytes),
    }


def run(folder):
    small, large = stages(folder, 10), stages(folder, 100)
    for stage, (seconds, megabytes) in small.items():
        more_seconds, more_megabytes = large[stage]
        print(
            f"{stage}: {seconds:.0f} s for 10 hours, {more_seconds:.0f} s for 100: "
            f"{more_seconds / seconds:.1f}x; peak {megabytes:,.0f} and {more_megabytes:,.0f} MB"
        )
