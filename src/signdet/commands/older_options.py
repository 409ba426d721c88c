"""The options of the commands that read labels from ELAN tiers."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signdet.core.limits import MAX_SECONDS
from signdet.formats.columns import PARTITIONS

if TYPE_CHECKING:
    from signdet.inference.detector import Detector
    from signdet.runs.run import Run


def _within(text: str, lowest: float, highest: float) -> float:
    if not lowest <= (value := float(text)) <= highest:
        raise ValueError(text)
    return value


def seconds(text: str) -> float:
    return _within(text, 0, MAX_SECONDS)


def signed_seconds(text: str) -> float:
    return _within(text, -MAX_SECONDS, MAX_SECONDS)


def probability(text: str) -> float:
    return _within(text, 0, 1)


def add_run_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", type=Path, help="the folder that holds a result.json")
    add(
        "--trust",
        metavar="MODULE.CLASS",
        action="append",
        default=[],
        help="allow importing this model or extractor",
    )
    add("--config-dir", metavar="DIR", type=Path, help="the folder with that model's module")
    add("--weights", metavar="DIR", type=Path, help="a picture backbone's weights")


def load_detector(run: "Run", options: Namespace) -> "Detector":
    """It takes the opened run, so that a wrong folder is refused before torch takes seconds."""
    from signdet.inference.detector import Detector

    if options.config_dir:
        sys.path.append(str(options.config_dir.absolute()))
    return Detector.of(run, options.trust, options.weights)


_COLUMNS = ("recording", "signer", "split", "seconds", "start", "end")


def add_column_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--signers", metavar="FILE.csv", type=Path, help="take the signer ids from here")
    add("--signer-pattern", metavar="REGEX", help="the signer is its first group in the id")
    add(
        "--no-header", action="store_true", help="the first row is data, though it looks like names"
    )
    group = parser.add_argument_group(
        "where the table's columns differ from ours: a name or number"
    )
    for column in _COLUMNS:
        group.add_argument(f"--{column}-column", metavar="COLUMN")


def add_table_options(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", type=Path, nargs="?", help="CSV or JSON")
    for name in PARTITIONS:
        parser.add_argument(
            f"--{name}", metavar="FILE", type=Path, help=f"the table or the list of ids of {name}"
        )
    parser.add_argument(
        "--together",
        metavar="COLUMN",
        action="append",
        default=[],
        help="rows with one value here belong in one partition; may be repeated",
    )
    add_column_options(parser)


def table_arguments(options: Namespace) -> dict[str, Any]:
    """What `audit_table` and `split_table` both take."""
    given = vars(options)
    same = ("table", "signers", "signer_pattern", "no_header", "together", "label_column")
    return {
        **{name: given[name] for name in same},
        "lists": {name: given[name] for name in PARTITIONS if given[name]},
        "columns": {name: given[f"{name}_column"] for name in _COLUMNS if given[f"{name}_column"]},
    }


def add_tier_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--complete", action="store_true", help="time after the last annotation is not signing")
    add("--values", choices=["labels", "glosses"], help="what they are, where that is not clear")
    add(
        "--close-gaps",
        metavar="SECONDS",
        type=seconds,
        default=0.0,
        help="gaps up to this long count as signing, which turns signs into utterances",
    )
