"""How well a linear classifier tells who is shown, from features or from a hidden state.

Each person's recordings are divided into two halves. The classifier learns from windows of one
half and is tested on the other, and then the other way round. Every person counts equally.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.stats import t as student_t
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from signdet.config.schema import EvaluateConfig, evaluation_identity
from signdet.core.errors import SigndetError, some
from signdet.core.recordings import CLASSES, Recording, same_footage
from signdet.core.text import columns, marked, percent
from signdet.core.timeline import frames_in, intersect, repeats, subtract
from signdet.evaluation.intervals import Interval
from signdet.inference.detector import Detector
from signdet.preparation.prepared import PreparedCorpus
from signdet.preparation.store import Header
from signdet.splits.base import halves, known_signers
from signdet.system.process import restoring_torch

log = logging.getLogger(__name__)

_WINDOW_SECONDS, _SHORTEST_SECONDS = 2.0, 0.5
_MOST_WINDOWS = 20  # of each half of a person's recordings
_FEWEST_FOR_INTERVAL = 5


class Window(NamedTuple):
    recording: Recording
    first: int
    stop: int
    half: int


class Recognition(NamedTuple):
    """The share of a person's windows in which they are recognised, as a mean over people."""

    accuracy: float
    interval: Interval | None  # 95 %, over people


@dataclass(frozen=True)
class Probe:
    name: str
    people: int
    people_left_out: int  # who have no second recording
    labels: Recognition  # what the classes alone give away, as where some people never sign
    features: Recognition
    hidden_state: Recognition | None  # None if the model has no layer that shows it
    layer: str | None

    @property
    def chance(self) -> float:
        return 1 / self.people

    def describe(self) -> str:
        found = {"the labels alone": self.labels, "the features": self.features}
        if self.hidden_state:
            found[f"the hidden state (input of {self.layer})"] = self.hidden_state
        rows = [("chance", percent(self.chance), "")]
        for source, (accuracy, interval) in found.items():
            rows.append((source, percent(accuracy), " to ".join(map(percent, interval or ()))))
        return (
            f"{self.name}: which of {self.people} people is it?\n"
            f"{columns(('told from', 'right, %', '95 % interval'), rows)}\n\n"
            "The classifier was tested on other recordings than it learnt from.\n"
            "Every person counts equally. People left out, as they have only one usable "
            f"recording: {self.people_left_out}.\n"
            "Where a person's recordings share a camera or a studio, it may recognise those."
        )


@restoring_torch()
def probe_signers(config: EvaluateConfig, detector: Detector, layer: str | None) -> Probe:
    config.refuse_unset()
    layer = _layer_of(detector.model, layer)
    corpus = config.preparation(detector.features, detector.extractor).run()
    header, spec = corpus.store.any_header, detector.spec
    if (header.points, header.width) != (spec.points, spec.input_size):
        raise SigndetError("This corpus has another skeleton or other features than the run knows.")
    people = _windows_by_signer(corpus, spec.segment_frames)
    usable = [own for own in people.values() if {window.half for window in own} == {0, 1}]
    if len(usable) < 2:
        raise SigndetError(
            f"A probe needs two people with two recordings each, and {len(usable)} of the "
            f"{len(people)} known signers have that. Within one recording it would recognise the "
            "video. Give ids that join recordings: `signdet signers` writes a table for "
            "dataset.signers."
        )
    windows = [window for own in usable for window in own]
    labels, features, hidden = [], [], []
    for recording, first, stop, _ in windows:
        fps = corpus.store.headers[recording.id].fps
        rows = corpus.store.read(recording.id, first, stop)
        codes = recording.frame_labels(fps, first, stop)
        labels.append(np.bincount(codes, minlength=len(CLASSES)) / len(codes))
        features.append(rows.mean(axis=0, dtype=float))
        if layer:
            shown = rows.repeat(repeats(spec.training_fps, 1 / fps), axis=0)
            hidden.append(_hidden_state(detector, layer, torch.from_numpy(shown).float()))
    if len({state.shape for state in hidden}) > 1:
        raise _no_hidden_state(detector.model, f"The input of {layer} has no fixed width")
    names = evaluation_identity(config, detector.run.result, detector.code, command="")
    return Probe(
        f"{names.model} on {marked(names.dataset, corpus.provenance.synthetic)}",
        len(usable),
        len(people) - len(usable),
        _recognition(labels, windows),
        _recognition(features, windows),
        _recognition(hidden, windows) if layer else None,
        layer,
    )


def _windows_by_signer(corpus: PreparedCorpus, segment: int | None) -> Mapping[str, list[Window]]:
    # A copy of a recording is no other recording.
    original = same_footage({recording.id: recording.shows for recording in corpus.recordings})
    people, _ = known_signers([one for one in corpus.recordings if original[one.id] == one.id])
    random = np.random.RandomState(0)
    windows: dict[str, list[Window]] = defaultdict(list)
    for signer, own in people.items():
        for half, recordings in enumerate(halves(own, random)):
            found = [
                Window(recording, first, stop, half)
                for recording in recordings
                for first, stop in _windows(recording, corpus.store.headers[recording.id], segment)
            ]
            windows[signer] += [found[i] for i in random.permutation(len(found))[:_MOST_WINDOWS]]
    return windows


def _windows(
    recording: Recording, header: Header, segment: int | None
) -> Iterator[tuple[int, int]]:
    """Labelled frames that show somebody. A segment model gets windows of its own length."""
    length = segment or max(1, round(_WINDOW_SECONDS * header.fps))
    shown = subtract(recording.labelled(), recording.nobody)
    for start, end in intersect((frames_in(*one, header.fps) for one in shown), header.computed):
        for first in range(start, end, length):
            if end - first >= (segment or _SHORTEST_SECONDS * header.fps):
                yield first, min(first + length, end)


def _layer_of(model: nn.Module, name: str | None) -> str | None:
    modules = dict(model.named_modules())
    if name is not None and name not in modules:
        raise _no_hidden_state(model, f"The model has no layer {name}")
    linear = [key for key, module in modules.items() if isinstance(module, nn.Linear | nn.Conv1d)]
    if name is None and "head" not in modules and not linear:
        log.warning("%s", _no_hidden_state(model, "The model has no head and no linear layer"))
        return None
    return name or ("head" if "head" in modules else linear[-1])


@torch.inference_mode()
def _hidden_state(detector: Detector, layer: str, rows: Tensor) -> np.ndarray:
    """The mean over time of what the layer is given."""
    model, inputs = detector.model.eval(), []
    module = model.get_submodule(layer)
    with module.register_forward_pre_hook(lambda _, arguments: inputs.extend(arguments[:1])):
        model.probabilities(rows)
    if not inputs or not isinstance(inputs[-1], Tensor):
        raise _no_hidden_state(model, f"The model never calls {layer} with a tensor")
    # A convolution has its channels before the time, and other layers have them last.
    first = next((one for one in module.modules() if list(one.parameters(recurse=False))), None)
    state = inputs[-1].mT if isinstance(first, nn.Conv1d) else inputs[-1]
    # A model that looks ahead begins with states from before the first row.
    return state.reshape(-1, state.shape[-1])[-len(rows) :].double().mean(dim=0).numpy()


def _no_hidden_state(model: nn.Module, cause: str) -> SigndetError:
    names = some([name for name, _ in model.named_modules() if name], 20) or "none"
    return SigndetError(
        f"{cause}, so its hidden state cannot be read. Name the layer whose input it is with "
        f"--layer. The layers are: {names}."
    )


def _recognition(values: Sequence[np.ndarray], windows: Sequence[Window]) -> Recognition:
    signers = [window.recording.signer for window in windows]
    classifier = make_pipeline(
        StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000)
    )
    by_half = PredefinedSplit([window.half for window in windows])
    answers = cross_val_predict(classifier, np.array(values), signers, cv=by_half)
    by_person = recall_score(signers, answers, average=None)
    people, mean = len(by_person), float(by_person.mean())
    if people < _FEWEST_FOR_INTERVAL:
        return Recognition(mean, None)
    margin = float(student_t.ppf(0.975, people - 1) * by_person.std(ddof=1) / np.sqrt(people))
    return Recognition(mean, (max(0.0, mean - margin), min(1.0, mean + margin)))
