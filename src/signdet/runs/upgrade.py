"""Bringing what earlier releases stored up to date, in memory. The files stay as they are."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from signdet.core.recordings import Recording
from signdet.evaluation.intervals import Sample, accuracy_interval
from signdet.runs.result import Result
from signdet.system.files import fingerprint, read_json
from signdet.system.parts import Part

# Where format 1 said that our classes live. It also tells them from a user's of the same name.
_FORMAT_1_TARGETS = {
    "signdet.corpora.custom.CustomCorpus": "CustomCorpus",
    "signdet.corpora.demo.DemoCorpus": "DemoCorpus",
    "signdet.corpora.dgs.DgsCorpus": "DgsCorpus",
    "signdet.corpora.siw.SiwCorpus": "SiwCorpus",
    "signdet.features.flow.Flow": "Flow",
    "signdet.features.backbone.Backbone": "Backbone",
    "signdet.datamodules.frames.FrameBatches": "FrameDataModule",
    "signdet.datamodules.segments.SegmentBatches": "SegmentDataModule",
    "signdet.models.pose_lstm.PoseLSTM": "PoseLSTM",
    "signdet.models.vgg_rnn.VggRNN": "VggRNN",
    "signdet.callbacks.best_on_dev.Stopping": "Stopping",
}
# The settings that came later, at the values that do what format 1 did.
_FORMAT_1_FLOW = {"min_visibility": 0, "max_jump": None}
_LATER_SETTINGS: dict[str, dict[str, Any]] = {
    "Flow": {**_FORMAT_1_FLOW, "estimation_fps": None},
    "Backbone": {"precision": "float32"},
    "FrameDataModule": {"max_steps": None, "balance_classes": False},
}
_NO_FOLDS: dict[str, Any] = {"folds": None, "fold": 0}  # of `matched`
_LATER_GROUPS = {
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


def upgrade_result(result: Result, stored: Mapping[str, Any], detector: Path) -> Result:
    if result.format > 1:
        return result
    settings = dict(_LATER_GROUPS) if result.kind == "train" else {}
    for key, value in result.settings.items():
        settings[key] = value
        if key.endswith("._target_"):
            settings[key] = name = _FORMAT_1_TARGETS.get(value, value)
            later = _LATER_SETTINGS.get(name, {})
            settings |= {key.replace("_target_", one): later[one] for one in later}
    if result.overlap is not None or result.split == "matched":
        result = replace(result, split_settings={**_NO_FOLDS, **result.split_settings})
    if "trained.split.overlap" in settings:
        settings = {f"trained.split.{key}": value for key, value in _NO_FOLDS.items()} | settings
    if stored.get("model_digest"):
        settings["model.code"] = stored["model_digest"]
    if "weights_digest" not in stored and detector.is_file():  # 0.1.0 stored it only there
        features = read_json(detector).get("features", {})
        result = replace(result, weights_digest=features.get("weights_digest"))
    if settings.get("trainer.fast_dev_run") and result.status == "finished":
        result = replace(result, status="debug")
    partitions = {  # its intervals covered the truth too rarely
        name: replace(own, accuracy_ci=accuracy_interval(Sample({0: own.counts})))
        for name, own in result.partitions.items()
    }
    return replace(result, settings=settings, partitions=partitions)


def upgrade_model(model: Part) -> Part:
    return replace(model, target=_FORMAT_1_TARGETS.get(model.target, model.target))


def upgrade_features(features: Part) -> Part:
    """Stored flow leaves out the settings that are off, as format 1 had none of them."""
    if features.target != "flow":
        return features
    return replace(features, arguments={**_FORMAT_1_FLOW, **features.arguments})


def with_format_1_features(config: Mapping[str, Any]) -> dict[str, Any] | None:
    """The config that the same command gave then; None if it is the same now."""
    features = config["features"]
    if not features.keys() >= _FORMAT_1_FLOW.keys():
        return None
    earlier = {**features, **_FORMAT_1_FLOW}
    return None if earlier == features else {**config, "features": earlier}


def upgrade_config(config: dict[str, Any]) -> dict[str, Any]:
    """Format 1 stored an id that looks like a number as one, and left unlabelled recordings out."""
    dataset = {"without_labels": "leave_out", **config["dataset"]}
    if isinstance(excluded := dataset.get("exclude", []), int | float | list):
        names = excluded if isinstance(excluded, list) else [excluded]
        dataset["exclude"] = [str(name) for name in names]
    return {**config, "dataset": dataset}


def with_footage(
    recordings: Iterable[Recording], corpus: Sequence[Recording], rates: Collection[float]
) -> list[Recording]:
    """Format 1 has only a hash of a file together with its rate and crop, so we try those."""
    found = {}
    for known in corpus:
        reading = {key: value for key, value in known.reading.items() if key != "corrections"}
        for fps, crop in product({None, *rates}, (None, reading.get("crop"))):
            tried = {key: {"fps": fps, "crop": crop}.get(key, own) for key, own in reading.items()}
            whole = tuple(replace(footage, region=None) for footage in known.footage)
            found[fingerprint(tried)] = known.footage if crop else whole
    return [replace(r, footage=r.footage or found.get(r.source or "", ())) for r in recordings]
