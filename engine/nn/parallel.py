"""PyTorch's wrappers for several GPUs. The engine uses one device, so no batch is ever split."""

from collections.abc import Sequence
from typing import Any

from engine import backend
from engine._tensor import Tensor
from engine.backend import DeviceLike
from engine.nn.module import Module

__all__ = ["DataParallel", "DistributedDataParallel", "data_parallel"]


def _moved(value: Any, device: DeviceLike) -> Any:
    """`value` with its tensors on `device`, also those inside lists, tuples and dicts."""
    if type(value) in (list, tuple):
        return type(value)(_moved(item, device) for item in value)
    if type(value) is dict:
        return {key: _moved(item, device) for key, item in value.items()}
    return value.to(device) if isinstance(value, Tensor) else value


def data_parallel(
    module: Module,
    inputs: Any,
    device_ids: Sequence[DeviceLike] | None = None,
    output_device: DeviceLike = None,
    dim: int = 0,
    module_kwargs: dict[str, Any] | None = None,
) -> Any:
    """Call `module(*inputs, **module_kwargs)`, with the inputs on the device of its parameters.

    `inputs` is a tuple or a single input. The other arguments are those of `DataParallel`.
    """
    args, kwargs = inputs if isinstance(inputs, tuple) else (inputs,), module_kwargs or {}
    device = next((parameter.device for parameter in module.parameters()), backend.CPU)
    if device is not backend.CPU:
        args, kwargs = _moved((args, kwargs), device)
    return module(*args, **kwargs)


class DataParallel(Module):
    """Wraps a module as PyTorch does to share a batch among GPUs. Here, it runs on one device.

    The inputs are moved to the module's device. Every `state_dict` key gains the prefix "module.".

    Args:
        module: The module to run, which becomes the attribute `module`.
        device_ids, output_device, dim: Accepted and ignored.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[DeviceLike] | None = None,
        output_device: DeviceLike = None,
        dim: int = 0,
    ) -> None:
        super().__init__()
        self.module, self.device_ids = module, list(device_ids or ())
        self.output_device, self.dim = output_device, dim

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return data_parallel(self.module, inputs, module_kwargs=kwargs)


class DistributedDataParallel(Module):
    """Raises NotImplementedError. It is here for scripts that import it but run in one process."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            "DistributedDataParallel needs several processes, and the engine trains in one. Use "
            "the model without this wrapper."
        )
