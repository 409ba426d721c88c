"""From blocks of features to a probability of signing for each row."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from signdet.inference.exported import ExportedModel, runs_as_onnx
from signdet.runs.recipe import Recipe

Blocks = Iterable[np.ndarray]  # each is frames x values
Network = Callable[[Blocks], Iterator[np.ndarray]]  # yields the probabilities, piece by piece
_WholeSequence = Callable[[np.ndarray], np.ndarray]


class _Recurrent(Protocol):
    """A model that carries its state from one block to the next."""

    delay: int  # the frames by which its answers come late
    initial_state: Any

    def advance(self, features: np.ndarray, state: Any) -> tuple[np.ndarray, Any]: ...


def load_network(recipe: Recipe, run: Path) -> Network:
    if runs_as_onnx(recipe):
        return partial(_block_by_block, ExportedModel(recipe, run), recipe.input_size)
    from signdet.inference.in_torch import TorchModel, load_model

    model = TorchModel(load_model(recipe, run))
    if recipe.segment_frames is not None:
        return partial(_segment_by_segment, model, recipe.segment_frames)
    if model.initial_state is None:
        return partial(_all_at_once, model)
    return partial(_block_by_block, model, recipe.input_size)


def probabilities_of(network: Network, blocks: Blocks, length: int, repeats: int) -> np.ndarray:
    """Each row is fed `repeats` times, and gets the probability from its last repeat."""
    # One array is filled in place: small arrays kept between large ones would fragment the heap.
    probabilities, done = np.empty(length, dtype=np.float32), 0
    for piece in network(block.repeat(repeats, axis=0) for block in blocks):
        last = piece[(-done - 1) % repeats :: repeats]
        probabilities[done // repeats :][: len(last)] = last
        done += len(piece)
    return probabilities


def _block_by_block(model: _Recurrent, width: int, blocks: Blocks) -> Iterator[np.ndarray]:
    """A model that answers late gets zeros after the last row. Its first answers are dropped."""
    state, to_drop = model.initial_state, model.delay
    zeros = [np.zeros((model.delay, width), np.float32)] if model.delay else []
    for block in chain(blocks, zeros):
        probabilities, state = model.advance(block, state)
        yield probabilities[to_drop:]
        to_drop = max(0, to_drop - len(block))


def _all_at_once(model: _WholeSequence, blocks: Blocks) -> Iterator[np.ndarray]:
    """For a model without a state, which may look ahead."""
    yield model(np.concatenate(list(blocks)))


def _segment_by_segment(model: _WholeSequence, length: int, blocks: Blocks) -> Iterator[np.ndarray]:
    """Each frame gets its segment's probability. A short last segment borrows earlier frames."""
    recent, waiting = np.empty(0), 0
    for block in blocks:
        recent = np.concatenate([recent[-length:], block]) if len(recent) else block
        waiting += len(block)
        while waiting >= length:
            yield np.full(length, model(recent[-waiting:][:length]))
            waiting -= length
    if waiting:
        yield np.full(waiting, model(recent[-length:]))
