"""Sign language detection that shows how much of a score is signer leakage."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from signdet.commands.audit import audit_table as audit_table
    from signdet.commands.download import download as download
    from signdet.commands.evaluate import evaluate as evaluate
    from signdet.commands.export import export as export
    from signdet.commands.import_eaf import import_eaf as import_eaf
    from signdet.commands.import_subtitles import import_subtitles as import_subtitles
    from signdet.commands.predict import load as load
    from signdet.commands.predict import predict as predict
    from signdet.commands.prepare import prepare as prepare
    from signdet.commands.probe import probe as probe
    from signdet.commands.report import load_results as load_results
    from signdet.commands.report import open_run as open_run
    from signdet.commands.report import plot_recording as plot_recording
    from signdet.commands.report import plot_results as plot_results
    from signdet.commands.report import write_report as write_report
    from signdet.commands.review import review as review
    from signdet.commands.score import score as score
    from signdet.commands.signers import find_signers as find_signers
    from signdet.commands.split import split_table as split_table
    from signdet.commands.teach import teach as teach
    from signdet.commands.train import run_study as run_study
    from signdet.commands.train import train as train
    from signdet.core.errors import SigndetError as SigndetError
    from signdet.core.recordings import Recording as Recording
    from signdet.corpora.base import ListedCorpus as ListedCorpus
    from signdet.corpora.base import Listing as Listing
    from signdet.features.base import Clip as Clip
    from signdet.features.own import PoseExtractor as PoseExtractor
    from signdet.features.own import VideoExtractor as VideoExtractor
    from signdet.runs.result import Result as Result
    from signdet.runs.run import Run as Run
    from signdet.splits.base import Scheme as Scheme

__version__ = "0.4.0"

_HOMES = {
    "train": "commands.train",
    "run_study": "commands.train",
    "prepare": "commands.prepare",
    "evaluate": "commands.evaluate",
    "probe": "commands.probe",
    "score": "commands.score",
    "predict": "commands.predict",
    "load": "commands.predict",
    "review": "commands.review",
    "teach": "commands.teach",
    "export": "commands.export",
    "download": "commands.download",
    "import_eaf": "commands.import_eaf",
    "import_subtitles": "commands.import_subtitles",
    "audit_table": "commands.audit",
    "split_table": "commands.split",
    "find_signers": "commands.signers",
    "write_report": "commands.report",
    "open_run": "commands.report",
    "load_results": "commands.report",
    "plot_results": "commands.report",
    "plot_recording": "commands.report",
    "SigndetError": "core.errors",
    "Recording": "core.recordings",
    "ListedCorpus": "corpora.base",
    "Listing": "corpora.base",
    "Clip": "features.base",
    "PoseExtractor": "features.own",
    "VideoExtractor": "features.own",
    "Result": "runs.result",
    "Run": "runs.run",
    "Scheme": "splits.base",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Import on first use, so that nobody pays for torch who does not need it."""
    if name not in _HOMES:
        raise AttributeError(f"module 'signdet' has no attribute {name!r}")
    return getattr(import_module(f"signdet.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
