"""Sign language detection that shows how much of a score is signer leakage."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from signdet.api.jobs import evaluate as evaluate
    from signdet.api.jobs import load as load
    from signdet.api.jobs import prepare as prepare
    from signdet.api.jobs import score as score
    from signdet.api.jobs import train as train
    from signdet.api.results import load_results as load_results
    from signdet.api.results import open_run as open_run
    from signdet.api.results import plot_recording as plot_recording
    from signdet.api.results import plot_results as plot_results
    from signdet.api.results import write_report as write_report
    from signdet.core.errors import SigndetError as SigndetError
    from signdet.core.recordings import Recording as Recording
    from signdet.corpora.own import ListedCorpus as ListedCorpus
    from signdet.corpora.own import Listing as Listing
    from signdet.features.base import Clip as Clip
    from signdet.features.own import PoseExtractor as PoseExtractor
    from signdet.features.own import VideoExtractor as VideoExtractor
    from signdet.jobs.audit import audit_table as audit_table
    from signdet.runs.result import Result as Result
    from signdet.runs.run import Run as Run
    from signdet.signers.find import find_signers as find_signers
    from signdet.splits.own import Scheme as Scheme
    from signdet.splits.split_table import split_table as split_table

__version__ = "0.3.0"

_HOMES = {
    **dict.fromkeys(("train", "prepare", "evaluate", "score", "load"), "api.jobs"),
    **dict.fromkeys(("open_run", "load_results", "write_report"), "api.results"),
    **dict.fromkeys(("plot_results", "plot_recording"), "api.results"),
    "SigndetError": "core.errors",
    **dict.fromkeys(("PoseExtractor", "VideoExtractor"), "features.own"),
    **dict.fromkeys(("ListedCorpus", "Listing"), "corpora.own"),
    "Recording": "core.recordings",
    "Clip": "features.base",
    "Scheme": "splits.own",
    "Result": "runs.result",
    "Run": "runs.run",
    "audit_table": "jobs.audit",
    "find_signers": "signers.find",
    "split_table": "splits.split_table",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Import on first use, so that nobody pays for torch who does not need it."""
    if name not in _HOMES:
        raise AttributeError(f"module 'signdet' has no attribute {name!r}")
    return getattr(import_module(f"signdet.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
