"""Where a backbone runs, and with which kind of numbers."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from signdet.core.errors import SetupError


def named_device(name: str) -> torch.device:
    if name == "auto":
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.device(name)
    except (RuntimeError, TypeError) as error:
        raise SetupError(
            f"features.device={name} is not available. Give auto, cpu or a GPU such as cuda:0."
        ) from error


def _cpu_has_bfloat16() -> bool:
    return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


def quickest_precision(device: str) -> str:
    return "bfloat16" if named_device(device).type == "cpu" and _cpu_has_bfloat16() else "float32"


def in_bfloat16(network: nn.Module, device: torch.device) -> Callable[[Tensor], Tensor]:
    network.bfloat16()
    if device.type != "cpu" or _cpu_has_bfloat16():
        return lambda batch: network(batch.bfloat16())
    # Here torch would take nine times as long. Rounding after each layer gives the same features.
    for layer in network.float().modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.register_forward_hook(lambda _, __, values: values.bfloat16().float())
    return lambda batch: network(batch.bfloat16().float())
