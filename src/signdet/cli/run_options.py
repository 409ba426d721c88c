"""The options of the commands that load a run's model."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from signdet.inference.detector import Detector
    from signdet.runs.run import Run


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
