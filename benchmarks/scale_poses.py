"""The pose-LSTM on a synthetic corpus half as large as DGS, and on a tenth of that."""

import shutil

from benchmarks.measure import signdet
from benchmarks.training import LIKE_DGS, sized


def poses(hours):
    return *LIKE_DGS, *sized(3 * hours, 600)


def stages(folder, corpus):
    """Seconds and peak megabytes."""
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


def compare(title, small, large):
    print(title)
    for stage, (seconds, megabytes) in small.items():
        more_seconds, more_megabytes = large[stage]
        print(
            f"  {stage}: {seconds:.0f} and {more_seconds:.0f} s: {more_seconds / seconds:.1f}x; "
            f"peak {megabytes:,.0f} and {more_megabytes:,.0f} MB",
            flush=True,
        )


def run(folder):
    compare("Poses, 5 and 50 hours", *(stages(folder, poses(hours)) for hours in (5, 50)))
