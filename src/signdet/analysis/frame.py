"""Many runs as one data frame."""

import logging
from pathlib import Path

import pandas as pd

from signdet.analysis.grouping import find_runs

log = logging.getLogger(__name__)

_ABOUT = ("kind", "dataset", "model", "split", "seed", "synthetic")
_STILL_RESULTS = ("repeated", "incomplete")  # a report does not pool them


def results_frame(folder: Path) -> pd.DataFrame:
    found, rows = find_runs(folder), []
    unusable = {run: why for run, status, why in found.unused if status not in _STILL_RESULTS}
    for path, why in unusable.items():
        log.warning("%s has no row: %s", path, why)
    for run in (run for run in found.runs if run.folder not in unusable):
        result = run.result
        about = {name: getattr(result, name) for name in _ABOUT}
        split = {f"split.{key}": value for key, value in result.split_settings.items()}
        rows += [
            {"run": run.folder, **about, "partition": name, **own.numbers()}
            | {"one_class": own.signing_share in (0, 1), **split}
            | dict(result.settings)
            for name, own in result.partitions.items()
        ]
    return pd.DataFrame(rows)
