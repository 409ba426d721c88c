"""A run's model: from blocks of features to a probability for each row, and its export as ONNX.

Our own frame models run as ONNX from the user's cache, since torch takes seconds to load.
"""

import json
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from importlib.resources import files
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from signdet import __version__
from signdet.core.errors import SigndetError
from signdet.runs.run import BEST, BUILTIN, DETECTOR, EXPORT, STREAM_EXPORT, DetectorSpec, Run
from signdet.system.cache import cached_file
from signdet.system.files import content_digest
from signdet.system.process import open_session, restoring_torch

Blocks = Iterable[np.ndarray]  # each is frames x values


# For the metadata of an export, whose users compute the features themselves.
_FEATURE_DESCRIPTIONS = {
    "flow": "Divide x and y by the mean distance between the shoulders. A value is the length of a "
    "point's step since the previous frame, times fps; 0 where the point is missing in either. "
    "With positions, x and y of each point from the middle of the shoulders follow; 0 if missing. "
    "For input slower than the recipe's pace, feed each row round(pace / fps) times. "
    "If the recipe has min_visibility, MediaPipe's body points at or below it are missing. If it "
    "has max_jump, a shoulder's step of more than max_jump * max(1, 25 / fps) shoulder widths "
    "starts a new shot: that frame's speeds are 0, and the mean distance is taken anew.",
    "kinematics": "Subtract the middle of the shoulders from x and y, and divide by the distance "
    "between the shoulders, as a running mean with weights exp(-age / 30 s). MediaPipe's body "
    "points at or below min_visibility are missing. A shoulder's step of more than max_jump * "
    "max(1, 25 / the source's rate) shoulder widths starts a new shot and a new mean. Interpolate "
    "linearly to fps, within a shot; a point that is missing on either side is missing. Measure "
    "fingers from point 0 of their hand, times 3. If symmetric, negate x on the right side. A row "
    "has the left side, then the right. A side has, for its points in the recipe's order: all x, "
    "all y, their changes since the last row times fps, and the lengths of those changes, each "
    "through asinh and 0 if unknown; then 1 for each point that was found. Changes are 0 in a "
    "shot's first row. If the recipe has handshape, a side has these values instead. A hand is "
    "missing if its points 0, 5 and 17 all have y > 1.1. Its size is hypot(the distance from 0 to "
    "the middle of 5 and 17, the distance from 5 to 17) + 0.02, and its fingers are measured from "
    "0 in that size. For the body's points and the hand's 0: all 2x - 1, all 2y - 1, twice the "
    "distances to their counterparts, the velocities along x, along y, and the speeds. For the "
    "fingers: all x, all y, 2 * span - 1.4 for the spans 0-8, 0-12, 0-16, 0-20, 4-8, 4-12, 4-16, "
    "4-20, 0-4, 8-12, 12-16, 16-20, 5-4, 17-4, 5-8, 17-20 and 5-17, 0.4 times the speeds of the "
    "fingers and of the spans, 4 * (x5 * y17 - y5 * x17), and 2 * ln(size / 0.3). Each goes "
    "through asinh and is 0 if unknown. Then 1 for each of the first group that was found.",
    "backbone": "RGB frames at fps, stretched to size x size, normalised as the timm backbone "
    "expects. The values are its pooled output; for VGG, the first dense layer after its ReLU. "
    "Reset the state every segment_frames frames, and read the last probability.",
}


class Network:
    def __init__(self, spec: DetectorSpec, run: Path, stream: bool = False) -> None:
        """With `stream`, it looks only as far ahead as a live stream can wait."""
        self._spec, self._run, self._stream = spec, run, stream
        self.initial_state: Any  # None for a model without a state
        self._session = self._open_export() if _runs_as_onnx(spec) else None
        if self._session:
            metadata = self._session.get_modelmeta().custom_metadata_map
            state = json.loads(metadata["initial_state"])
            self.initial_state = np.array(state["values"], np.float32).reshape(state["shape"])
            self.delay = json.loads(metadata["look_ahead"])["frames"]
        else:
            from signdet.models.base import Recurrent

            has_state = isinstance(self.model, Recurrent)
            self.initial_state = self.model.initial_state(1) if has_state else None
            self.delay = self.model.delay

    @cached_property
    def model(self) -> Any:
        """The model in torch."""
        from signdet.models.weights import build_model, load_weights

        with restoring_torch():
            model = build_model(self._spec.model, self._spec.input_size)
            load_weights(model, self._run / BEST).temperature = self._spec.temperature
        return model.for_streams() if self._stream else model

    def probabilities(self, blocks: Blocks, length: int, repeats: int) -> np.ndarray:
        """Each row is fed `repeats` times, and gets the probability from its last repeat."""
        blocks = (block.repeat(repeats, axis=0) for block in blocks)
        if self._spec.segment_frames is not None:
            pieces = self._segment_by_segment(blocks, self._spec.segment_frames)
        elif self.initial_state is None:  # without a state, it may look ahead
            pieces = iter([self.whole(np.concatenate(list(blocks)))])
        else:
            pieces = self._block_by_block(blocks)
        # One array is filled in place: small ones kept between large ones would fragment the heap.
        probabilities, done = np.empty(length, dtype=np.float32), 0
        for piece in pieces:
            last = piece[(-done - 1) % repeats :: repeats]
            probabilities[done // repeats :][: len(last)] = last
            done += len(piece)
        return probabilities

    def _block_by_block(self, blocks: Blocks) -> Iterator[np.ndarray]:
        """A model that answers late gets zeros at the end. Its first answers are dropped."""
        state, to_drop = self.initial_state, self.delay
        zeros = [np.zeros((to_drop, self._spec.input_size), np.float32)] if to_drop else []
        for block in chain(blocks, zeros):
            probabilities, state = self.advance(block, state)
            yield probabilities[to_drop:]
            to_drop = max(0, to_drop - len(block))

    def _segment_by_segment(self, blocks: Blocks, length: int) -> Iterator[np.ndarray]:
        """Each frame gets its segment's probability. A short last one borrows earlier frames."""
        recent, waiting = np.empty(0), 0
        for block in blocks:
            recent = np.concatenate([recent[-length:], block]) if len(recent) else block
            waiting += len(block)
            while waiting >= length:
                yield np.full(length, self.whole(recent[-waiting:][:length]))
                waiting -= length
        if waiting:
            yield np.full(waiting, self.whole(recent[-length:]))

    def whole(self, features: np.ndarray) -> np.ndarray:
        import torch

        with torch.inference_mode():
            return np.asarray(self.model.probabilities(torch.from_numpy(features)))

    def advance(self, features: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        if self._session:
            found, state = self._session.run(None, {"features": features[None], "state": state})
            return found[0], state
        import torch

        with torch.inference_mode():
            logits, state = self.model.advance(torch.from_numpy(features)[None], state)
            return self.model.signing(logits)[0].numpy(), state

    def _open_export(self) -> Any:
        if self._run == BUILTIN:
            return open_session(BUILTIN / (STREAM_EXPORT if self._stream else EXPORT), threads=1)
        sources = self._run / BEST, self._run / DETECTOR, Path(str(files("signdet")), "models")
        key = [*map(content_digest, sources), self._stream]
        with cached_file(key, ".onnx", self.export) as path:
            return open_session(path, threads=1)

    def export(self, path: Path) -> None:
        """Write the model as ONNX, with its state as an input and an output."""
        import onnx
        import torch

        from signdet.models.base import Recurrent

        spec, model = self._spec, self.model
        if not isinstance(self.model, Recurrent):
            raise SigndetError(
                f"{type(model).__name__} has no state to export. Give it the methods initial_state "
                "and advance."
            )

        class Step(torch.nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.model = model

            def forward(self, features: torch.Tensor, state: torch.Tensor) -> object:
                logits, state = model.advance(features, state)
                return model.signing(logits), state

        step, state, graph = Step().eval(), model.initial_state(1), BytesIO()
        sequence, by_batch = {0: "batch", 1: "frames"}, {1: "batch"}
        with warnings.catch_warnings(action="ignore"):
            # The newer exporter (dynamo=True) will not do as of torch 2.14: it fixes the number
            # of frames for the pose-LSTM's output, and fails on the second LSTM of a process.
            torch.onnx.export(
                step,
                (torch.zeros(1, 2, spec.input_size), state),
                graph,  # type: ignore[arg-type]
                input_names=["features", "state"],
                output_names=["probabilities", "next_state"],
                dynamic_axes={
                    **dict.fromkeys(("features", "probabilities"), sequence),
                    **dict.fromkeys(("state", "next_state"), by_batch),
                },
                opset_version=17,
                dynamo=False,
            )
        exported = onnx.load_from_string(graph.getvalue())
        seconds = look_ahead(spec, model.delay)
        metadata = {
            "signdet_version": __version__,
            "recipe": json.dumps(spec.to_json()),
            "features": _FEATURE_DESCRIPTIONS.get(
                spec.features["kind"], "As the extractor in the recipe computes them."
            ),
            "look_ahead": json.dumps({"frames": model.delay, "seconds": seconds}),
            "initial_state": json.dumps(
                {"shape": list(state.shape), "values": state.flatten().tolist()}
            ),
        }
        onnx.helper.set_model_props(exported, metadata)
        path.write_bytes(exported.SerializeToString())


def look_ahead(spec: DetectorSpec, delay: int) -> float:
    """The seconds by which a decision comes after the frame that it is about."""
    return delay / spec.training_fps if spec.training_fps else 0.0


def cache_export(run: Run) -> None:
    """Export while torch is loaded anyway, so that the first prediction starts quickly too."""
    if _runs_as_onnx(spec := DetectorSpec.read(run.folder / DETECTOR)):
        with suppress(OSError):  # a full cache must not spoil a finished run
            Network(spec, run.folder)


def _runs_as_onnx(spec: DetectorSpec) -> bool:
    return spec.segment_frames is None and not spec.model.foreign_targets
