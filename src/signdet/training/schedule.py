"""The learning rate's schedule, from the ordinary YAML of any of torch's schedulers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from signdet.core.errors import SigndetError
from signdet.evaluation.counts import sign_of
from signdet.system.parts import Part


def limit_of(options: Mapping[str, Any], name: str) -> int | None:
    """The Trainer's `max_epochs` or `max_steps`. Both -1 and null mean that there is no limit."""
    limit: int | None = options.get(name)
    return None if limit == -1 else limit


@dataclass(frozen=True)
class Schedule:
    part: Part
    interval: str  # whether it advances with each `epoch` or each `step`
    monitor: str  # the dev metric that ReduceLROnPlateau watches
    options: Mapping[str, Any]  # of the Trainer

    @classmethod
    def of(cls, part: Part, monitor: str, options: Mapping[str, Any]) -> "Schedule":
        arguments = dict(part.arguments)
        by_step = part.takes("total_steps") or (
            _length_argument(part, options) is not None and limit_of(options, "max_epochs") is None
        )
        interval = arguments.pop("interval", "step" if by_step else "epoch")
        if interval not in ("epoch", "step"):
            raise SigndetError(f"scheduler.interval is {interval!r}. Give epoch or step.")
        if ReduceLROnPlateau in getattr(part.load(), "__mro__", ()):
            # YAML from other projects says `mode: min` for the loss and `max` for the accuracy.
            if arguments.get("mode") == "min" and sign_of(monitor) > 0:
                monitor = "loss"
            elif arguments.get("mode") == "max" and sign_of(monitor) < 0:
                monitor = "accuracy"
            arguments["mode"] = "max" if sign_of(monitor) > 0 else "min"
        return cls(replace(part, arguments=arguments), interval, monitor, options)

    def build(self, optimizer: Optimizer, steps_in_all_epochs: float) -> LRScheduler:
        """`steps_in_all_epochs` is ignored if there is no limit on the epochs."""

        def built(part: Part) -> LRScheduler:
            arguments = dict(part.arguments)
            supplied: dict[str, Any] = {"optimizer": optimizer}
            if name := _length_argument(part, self.options):
                arguments[name] = self._length(steps_in_all_epochs)
            # SequentialLR and ChainedScheduler hold others, which need the optimizer too.
            if isinstance(arguments.get("schedulers"), list):
                nodes = arguments.pop("schedulers")
                supplied["schedulers"] = [built(Part.of(node, "scheduler")) for node in nodes]
            scheduler: LRScheduler = replace(part, arguments=arguments).build(**supplied)
            return scheduler

        return built(self.part)

    def _length(self, steps_in_all_epochs: float) -> int:
        """How often the scheduler advances until training reaches its first limit."""
        epochs, steps = limit_of(self.options, "max_epochs"), limit_of(self.options, "max_steps")
        if epochs is None:
            if steps is None or self.interval == "epoch":
                either = "" if self.interval == "epoch" else " or trainer.max_steps"
                raise SigndetError(
                    "This scheduler must know how long training lasts, and trainer.max_epochs sets "
                    f"no limit. Give trainer.max_epochs{either}, or use scheduler=plateau."
                )
            return steps
        if steps is None or steps >= steps_in_all_epochs:
            return epochs if self.interval == "epoch" else int(steps_in_all_epochs)
        if self.interval == "epoch":
            return math.ceil(epochs * steps / steps_in_all_epochs)
        return steps


def _length_argument(part: Part, options: Mapping[str, Any]) -> str | None:
    """The argument by which a scheduler asks to last as long as the training."""
    if part.takes("total_steps") and "total_steps" not in part.arguments:
        return "total_steps"
    # In YAML that is ${trainer.max_epochs}, which may be -1 or null.
    for name in ("T_max", "total_iters"):
        if name in part.arguments and limit_of(part.arguments, name) is None:
            return name
    epochs = limit_of(options, "max_epochs")
    return "T_max" if epochs is not None and part.arguments.get("T_max") == epochs else None
