"""The learning rate's schedule, from the ordinary YAML of any of torch's schedulers."""

from dataclasses import dataclass, replace
from typing import Any

from torch.optim import Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau

from signdet.core.errors import SigndetError
from signdet.evaluation.counts import sign_of
from signdet.system.parts import Part


@dataclass(frozen=True)
class Schedule:
    part: Part
    interval: str  # whether it advances with each `epoch` or each `step`
    monitor: str  # the dev metric that a plateau is of

    @classmethod
    def of(cls, part: Part, monitor: str) -> "Schedule":
        arguments = dict(part.arguments)
        by_step = part.takes("total_steps")
        interval = arguments.pop("interval", "step" if by_step else "epoch")
        if interval not in ("epoch", "step"):
            raise SigndetError(f"scheduler.interval is {interval!r}. Give epoch or step.")
        if ReduceLROnPlateau in getattr(part.load(), "__mro__", ()):
            # In YAML from elsewhere, `mode: min` is about the loss.
            if arguments.get("mode") == "min" and sign_of(monitor) > 0:
                monitor = "loss"
            elif arguments.get("mode") == "max" and sign_of(monitor) < 0:
                monitor = "accuracy"
            arguments["mode"] = "max" if sign_of(monitor) > 0 else "min"
        return cls(replace(part, arguments=arguments), interval, monitor)

    def build(self, optimizer: Optimizer, steps: int) -> Any:
        """`steps` is the length of the whole training, for a scheduler that asks for it."""
        asks = self.part.takes("total_steps") and "total_steps" not in self.part.arguments
        return self.part.build(optimizer=optimizer, **({"total_steps": steps} if asks else {}))
