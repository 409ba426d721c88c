"""Whether torch can really compute on a device."""

import warnings

import torch

from signdet.core.errors import SetupError


def check_device(device: torch.device, setting: str) -> str:
    """The device's name, such as "cpu" or "cuda:0 (NVIDIA H100)". `setting` is what chose it.

    torch also lists a GPU for which it has no kernels, so only a computation tells.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(2, 2, device=device)
            (ones @ ones).sum().item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise SetupError(
            f"The device {device} is not available to torch {torch.__version__} ({cause}). Set "
            f"{setting}=cpu, or install a torch that is built for it: "
            "https://pytorch.org/get-started/locally/"
        ) from error
    if device.type == "cuda":
        return f"{ones.device} ({torch.cuda.get_device_name(ones.device)})"
    return str(ones.device)
