"""How large a tensor's entries are, whatever its dtype or layout."""

import math

import torch


def plain(tensor: torch.Tensor) -> torch.Tensor:
    """Dense and real."""
    if tensor.is_nested:
        tensor = torch.cat([part.flatten() for part in tensor.unbind()])
    elif tensor.layout != torch.strided:
        tensor = tensor.coalesce().values() if tensor.is_sparse else tensor.values()
    return tensor.abs() if tensor.is_complex() else tensor


def peak(tensor: torch.Tensor | None) -> float:
    """The largest absolute entry. NaN if there is one, and 0 for nothing."""
    if tensor is None or (tensor := plain(tensor)).numel() == 0:
        return 0.0
    low, high = torch.aminmax(tensor)
    return max(abs(low.item()), abs(high.item()))


def mass(*tensors: torch.Tensor | None) -> float:
    """The sum of all absolute entries, which a mean or a sum passes on unchanged."""
    return sum(plain(tensor).abs().sum(dtype=torch.float64).item() for tensor in tensors if tensor is not None)


def finite(*tensors: torch.Tensor | None) -> bool:
    return all(math.isfinite(peak(tensor)) for tensor in tensors)


def is_discrete(tensor: torch.Tensor) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex())
