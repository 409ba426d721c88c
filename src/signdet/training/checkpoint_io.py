"""How Lightning writes a checkpoint."""

from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning.plugins import TorchCheckpointIO

from signdet.core.errors import SigndetError, some
from signdet.system.files import atomic


def refuse_unloadable(content: BytesIO) -> None:
    """Checkpoints are only ever loaded as plain values, so nothing else may get into one."""
    content.seek(0)
    if unsafe := torch.serialization.get_unsafe_globals_in_checkpoint(content):
        raise SigndetError(
            f"A checkpoint would hold {some(sorted(unsafe))}, and so could not be loaded. Let the "
            "state_dict of your callback, scheduler or model return only tensors and plain Python "
            "values."
        )


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own goes through the temporary folder, which may be another disk, and full."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        content = BytesIO()  # torch's file writer would not say that the disk is full
        torch.save(checkpoint, content)
        refuse_unloadable(content)
        with atomic(Path(path)) as partial:
            partial.write_bytes(content.getbuffer())
