"""Bringing the runs of earlier releases up to date as they are opened. The files stay as they are.

Releases 0.1.0 and 0.2.0 wrote format 1. Release 0.3.0 wrote format 2, without caveats.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from signdet.core.recordings import Recording
from signdet.evaluation.intervals import Sample, accuracy_interval
from signdet.evaluation.scores import Scores
from signdet.runs.result import FOOTAGE_NOT_RECOGNISED, Result, signer_caveats
from signdet.system.files import fingerprint, read_json
from signdet.system.parts import Part, stable_name

if TYPE_CHECKING:  # opening a run need not load the video libraries
    from signdet.preparation.prepared import PreparedCorpus

_RENAMED_SINCE_FORMAT_1 = {
    "signdet.datamodules.frames.FrameBatches": "FrameDataModule",
    "signdet.datamodules.segments.SegmentBatches": "SegmentDataModule",
}
# Settings that were added later, with the value that does what was done without them. The key is
# the class's name in lower case, which is also the `kind` of stored features.
_ADDED_SETTINGS: dict[str, dict[str, Any]] = {
    "flow": {"min_visibility": 0, "max_jump": None, "estimation_fps": None},
    "kinematics": {"handshape": False},
    "posetcn": {"context": 0},
    "poseaugmentation": {"shift": 0, "cut_off": 0, "flicker": 0, "drop_arm": 0, "drop_hands": 0},
    "backbone": {"precision": "float32"},
    "precomputed": {"offset": 0},
    "framedatamodule": {"max_steps": None, "balance_classes": False, "balance_people": False},
}
_ADDED_TO_MATCHED: dict[str, Any] = {"folds": None, "fold": 0}
_ADDED_TO_TRAIN: dict[str, Any] = {
    "optimizer.name": "adam",
    "scheduler.name": "none",
    "loss.name": "cross_entropy",
    "loss._target_": "CrossEntropy",
    "augment.name": "none",
    "init_from": None,
    "same_signers": None,
    "test": True,
    "debug": None,
}
_FORMER_DEFAULTS = {"min_visibility": 0, "max_jump": None, "precision": "bfloat16"}
_FORMER_POSE_TCN = (
    "optimizer=adamw augment=pose optimizer.lr=0.005 datamodule.window=100 datamodule.batch_size=8 "
    "datamodule.balance_people=false model.channels=32 datamodule.min_steps=100 model.context=0 "
    "model.dilations=[1,2,4,1] trainer.max_epochs=4"
)

_SIGNERS_NOT_COMPARED = (
    "Independence is not checked: the release that scored this did not compare its signers with "
    "all that the model was trained on. Evaluate it again."
)


def upgrade_result(result: Result, stored: Mapping[str, Any], folder: Path) -> Result:
    """`stored` is the content of the folder's `result.json`."""
    if result.format == 1:
        result = _from_format_1(result, stored, folder)
    settings = dict(result.settings)
    for key, value in result.settings.items():
        if key.endswith("._target_"):
            for name, added in _ADDED_SETTINGS.get(str(value).lower(), {}).items():
                settings.setdefault(key.replace("_target_", name), added)
        if key in ("same_signers", "trained.same_signers") and value is None:
            settings[key] = True
    if "caveats" not in stored:
        result = replace(result, caveats=_caveats(result, folder))
    if result.dataset == "custom" and result.kind != "score":
        result = replace(result, dataset=corpus_name(result.corpus.partition(", ")[0]))
    return replace(result, settings=settings)


def corpus_name(folder: str | Path) -> str:
    """A user's corpus goes by its folder's name, but must not pass for one of the paper's."""
    name = PureWindowsPath(folder).name or "custom"  # a run may come from another system
    return f"{name}-custom" if name in ("demo", "dgs", "siw") else name


def _from_format_1(result: Result, stored: Mapping[str, Any], folder: Path) -> Result:
    settings = dict(_ADDED_TO_TRAIN) if result.kind == "train" else {}
    for key, value in result.settings.items():
        settings[key] = upgrade_target(value) if key.endswith("._target_") else value
    if result.overlap is not None or result.split == "matched":
        result = replace(result, split_settings={**_ADDED_TO_MATCHED, **result.split_settings})
    if "trained.split.overlap" in settings:
        settings = {f"trained.split.{k}": v for k, v in _ADDED_TO_MATCHED.items()} | settings
    if stored.get("model_digest"):
        settings["model.code"] = stored["model_digest"]
    # 0.1.0 stored the hash of a backbone's weights only with the detector.
    if "weights_digest" not in stored and (detector := folder / "detector.json").is_file():
        features = read_json(detector).get("features", {})
        result = replace(result, weights_digest=features.get("weights_digest"))
    if settings.get("trainer.fast_dev_run") and result.status == "finished":
        result = replace(result, status="debug")
    # Its intervals covered the true value too rarely, so we compute them again.
    partitions = {
        name: replace(own, accuracy_ci=accuracy_interval(Sample({0: own.counts})))
        for name, own in result.partitions.items()
    }
    return replace(result, settings=settings, partitions=partitions)


def _caveats(result: Result, folder: Path) -> dict[str, tuple[str, ...]]:
    """What the leak check of that time could not check."""
    inherited = (path.read_bytes() for path in folder.glob("inherited/*/recordings.jsonl"))
    from_published = "trained.published" in result.settings or any(
        b'"the official DGS train list"' in content for content in inherited
    )
    # `evaluate` compared signer ids only with a training whose footage it found in the corpus.
    compared = result.settings.get("same_signers") or (
        "train" in result.statistics.partitions and not result.settings.get("trained.init_from")
    )
    unchecked = []
    if from_published and result.dataset != "dgs":
        unchecked = [FOOTAGE_NOT_RECOGNISED]
    elif result.kind == "evaluate" and not from_published and not compared:
        unchecked = [_SIGNERS_NOT_COMPARED]
    found = {
        name: (*unchecked, *signer_caveats(name, result.statistics))
        for name, metrics in result.partitions.items()
        if not metrics.empty
    }
    return {name: sentences for name, sentences in found.items() if sentences}


def upgrade_target(target: str) -> str:
    """Format 1 named our classes by their full path."""
    return _RENAMED_SINCE_FORMAT_1.get(target, stable_name(target))


def former_defaults(result: Result, typed: Collection[str]) -> dict[str, Any]:
    """Feature settings that a run may have by an old default. `typed` are its command's keys."""
    found = {key: old for key, old in _FORMER_DEFAULTS.items() if f"features.{key}" not in typed}
    if result.version == "0.3.0":  # its default was the precision that the corpus already had
        found["precision"] = "bfloat16"
    return found


def former_pose_tcn(typed: Collection[str], features: str) -> list[str]:
    """The overrides that give `model=pose_tcn` its defaults up to release 0.4.0."""
    words = _FORMER_POSE_TCN.split()
    if features == "kinematics":
        words += ["features.fps=25", "features.handshape=false"]
    return [word for word in words if word.partition("=")[0] not in typed]


def upgrade_features(features: Part) -> Part:
    """Stored features lack the settings that came later, as long as these change nothing."""
    added = _ADDED_SETTINGS.get(features.target.lower(), {})
    return replace(features, arguments={**added, **features.arguments})


def upgrade_dataset(dataset: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 left recordings without labels out, and stored numeric ids as numbers."""
    dataset = {"without_labels": "leave_out", **dataset}
    if isinstance(excluded := dataset.get("exclude", []), int | float | list):
        names = excluded if isinstance(excluded, list) else [excluded]
        dataset["exclude"] = [str(name) for name in names]
    return dataset


def with_footage(
    result: Result,
    recordings: Sequence[Recording],
    corpus: "PreparedCorpus",
    scores: Callable[[], Mapping[str, Scores]],
) -> Sequence[Recording]:
    """A run's recordings, with the footage that they show in `corpus`.

    Format 1 stored only one hash of a file together with its frame rate and crop. So we hash each
    file of the corpus with every rate and crop that the run may have used.
    """
    if result.format > 1:
        return recordings
    rates = {one.fps for one in corpus.store.headers.values()}
    rates |= {one.fps for one in scores().values()}
    found = {}
    for known in corpus.recordings:
        reading = {key: value for key, value in known.reading.items() if key != "corrections"}
        for fps, crop in product({None, *rates}, (None, reading.get("crop"))):
            tried = {key: {"fps": fps, "crop": crop}.get(key, own) for key, own in reading.items()}
            whole = tuple(replace(footage, region=None) for footage in known.footage)
            found[fingerprint(tried)] = known.footage if crop else whole
    return [replace(r, footage=r.footage or found.get(r.source or "", ())) for r in recordings]
