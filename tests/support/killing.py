"""Ending a job between two epochs, and what must be the same once it has resumed."""

from signdet.callbacks.best_on_dev import BestOnDev
from signdet.core.errors import SigndetError
from tests.support.running import result_of


def kill_after(epochs, monkeypatch):
    write_last = BestOnDev.on_train_epoch_end

    def then_die(self, trainer, module):
        write_last(self, trainer, module)
        if self.progress.epochs == epochs:
            monkeypatch.undo()
            raise SigndetError("killed")

    monkeypatch.setattr(BestOnDev, "on_train_epoch_end", then_die)


def outcome(run):
    result = result_of(run)
    return result["partitions"], result["epochs"], result["best_epoch"]
