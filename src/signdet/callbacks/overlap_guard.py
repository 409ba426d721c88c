"""Says how the partitions overlap, and holds a split to its claim of independence."""

import logging

from pytorch_lightning import Callback, LightningModule, Trainer

from signdet.errors import SigndetError, some
from signdet.runs.writing import Material
from signdet.splits.audit import audit_split

log = logging.getLogger(__name__)


class OverlapGuard(Callback):
    def __init__(self, material: Material) -> None:
        self._audit = audit_split(material.split, material.signer_of)
        self._apart, self._provenance = material.split.apart, material.provenance

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        unit = self._provenance.unit
        if trainer.is_global_zero:
            kind = " (synthetic data)" if self._provenance.synthetic else ""
            log.info("Overlap of %ss%s:\n%s", unit, kind, self._audit.describe(unit))
        for overlap in self._audit.overlaps:
            if overlap.partitions not in self._apart:
                continue
            claim = f"The split claims that {' and '.join(overlap.partitions)} share no {unit}"
            if overlap.signers:
                raise SigndetError(f"{claim}, but both have {some(overlap.names)}. Mend the split.")
            if any(self._audit.unknown[name].recordings for name in overlap.partitions):
                raise SigndetError(
                    f"{claim}, but some of their {unit}s are unknown. Give their ids."
                )
