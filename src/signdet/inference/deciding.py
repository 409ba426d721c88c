"""From blocks of features to a probability for each of their rows."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, Protocol

import numpy as np

Probabilities = Callable[[np.ndarray], np.ndarray]  # for one sequence of frames x values


class Stepping(Protocol):
    """A model that carries its state from one block to the next."""

    delay: int  # so many of its first probabilities precede the recording
    initial_state: Any

    def advance(self, features: np.ndarray, state: Any) -> tuple[np.ndarray, Any]: ...


def step_by_step(model: Stepping, width: int, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    state, early = model.initial_state, model.delay
    after = [np.zeros((model.delay, width), np.float32)] if model.delay else []
    for block in chain(blocks, after):
        probabilities, state = model.advance(block, state)
        yield probabilities[early:]
        early = max(0, early - len(block))


def all_at_once(model: Probabilities, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """For a model without a state, which may look ahead."""
    yield model(np.concatenate(list(blocks)))


def by_segment(
    model: Probabilities, length: int, blocks: Iterable[np.ndarray]
) -> Iterator[np.ndarray]:
    """Each frame gets its segment's probability. The last few borrow earlier frames."""
    recent, waiting = np.empty(0), 0
    for block in blocks:
        recent = np.concatenate([recent[-length:], block]) if len(recent) else block
        waiting += len(block)
        while waiting >= length:
            yield np.full(length, model(recent[-waiting:][:length]))
            waiting -= length
    if waiting:
        yield np.full(waiting, model(recent[-length:]))
