"""New tensors: from data, or filled with a pattern.

The `options` of these functions are the keywords `dtype`, `device`, `requires_grad` and `out`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np

import engine
from engine import backend, dtypes, layout, ranges, shapes, storage
from engine.autograd.graph import wrap
from engine.backend import Array, DeviceLike
from engine.ops.elementwise import Operand, tensor_or_number, write_out
from engine.shapes import Shape

if TYPE_CHECKING:
    from engine import Tensor


class CreationOptions(TypedDict, total=False):
    """The keywords that every creation function takes."""

    dtype: dtypes.dtype | None
    device: DeviceLike
    requires_grad: bool
    out: Tensor | None


def from_new_array(
    array: Array,
    default: dtypes.dtype | None = None,
    /,
    *,
    dtype: dtypes.dtype | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
    out: Tensor | None = None,
    **unknown: Any,
) -> Tensor:
    """Make a new array into a tensor, with the user's `CreationOptions` applied."""
    if unknown:
        raise TypeError(
            f"A new tensor takes dtype, device and requires_grad, not {', '.join(unknown)}."
        )
    if out is not None:
        result = from_new_array(array, dtype or out.dtype, device=out.device)
        return write_out(result, out).requires_grad_(requires_grad)
    with np.errstate(all="ignore"):
        array = array.astype(
            dtypes.to_numpy(dtype or default or dtypes.get_default_dtype()), copy=False
        )
    tensor = wrap(backend.transfer(array, backend.module_for(device)))
    return ranges.record_upload(tensor, array).requires_grad_(requires_grad)


def parse_size(op: str, sizes: tuple[Any, ...], size: Any = None) -> Shape:
    shape = shapes.as_ints(op, sizes if size is None else (size,))
    if min(shape, default=0) < 0:
        raise RuntimeError(f"{op} cannot make a tensor with a negative size: {shape}.")
    return shape


def wrap_strided(array: Array) -> Tensor:
    """Wrap an array as a tensor that keeps its memory and its strides."""
    result = wrap(array)
    result._contiguous = array.flags.c_contiguous
    return result


def from_numpy(ndarray: Array) -> Tensor:
    """Return a tensor that shares a NumPy array's memory."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy needs a NumPy array but got {type(ndarray).__name__}.")
    dtypes.from_numpy(ndarray.dtype)
    return wrap_strided(storage.borrow(ndarray.view(np.ndarray)))


def tensor(data: Any, **options: Unpack[CreationOptions]) -> Tensor:
    """Return a new tensor with a copy of `data`.

    Args:
        data: A number, nested lists, a NumPy array or a tensor.
        options: `dtype`, `device` and `requires_grad`. By default, Python floats become the default
            dtype, ints become int64, and arrays and tensors keep their dtype.
    """
    if isinstance(data, engine.Tensor):
        copy = data.detach().to(options.get("device"), options.get("dtype"), copy=True)
        return copy.requires_grad_(options.get("requires_grad", False))
    found_dtypes: set[dtypes.dtype] = set()
    stripped = _strip_tensors(data, None if options.get("dtype") else found_dtypes)
    try:
        array = np.array(stripped, order="C")
    except ValueError:
        raise ValueError("tensor needs nested lists whose rows all have one length.") from None
    inferred = dtypes.promote(list(found_dtypes)) if found_dtypes else dtypes.get_default_dtype()
    dtype = options.get("dtype") or inferred
    # An array is cast as by `to`, but for uint64, which no tensor could have held.
    is_cast = isinstance(data, np.ndarray) and array.dtype != np.uint64
    if not is_cast and (array.dtype.kind == "O" or _may_overflow(array, dtype)):
        array = _convert_exactly(stripped, dtype)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"tensor needs numbers but got {data!r:.60}.")
    return from_new_array(array, dtype, **options)


def _may_overflow(array: Array, dtype: dtypes.dtype) -> bool:
    """Whether an integer cast may be inexact. NumPy turns some mixed numbers into floats."""
    numpy_dtype = dtypes.to_numpy(dtype)
    if numpy_dtype.kind not in "iu" or array.dtype.kind not in "iuf":
        return False
    if array.dtype == numpy_dtype or not array.size:
        return False
    ends = array.min().item(), array.max().item()
    return not all(abs(value) < 2**53 and dtypes.fits(value, dtype) for value in ends)


def _convert_exactly(data: Any, dtype: dtypes.dtype) -> Array:
    """Convert numbers exactly, or raise. What is not numbers stays an array of objects."""
    objects = np.array(data, object)
    values = [x.item() if isinstance(x, np.ndarray | np.generic) else x for x in objects.flat]
    if not all(isinstance(value, int | float) for value in values):
        return objects
    if dtype.is_floating_point or dtype is dtypes.bool:
        return objects.astype("bool" if dtype is dtypes.bool else "float64")
    for value in values:
        if isinstance(value, int) and not dtypes.fits(value, dtypes.int64):
            raise ValueError(
                f"tensor: the integer {value!s:.40} does not fit in 64 bits without overflow. "
                "Pass dtype=engine.float64."
            )
    dtypes.check_fits("tensor", dtype, *values)
    return np.array([int(value) for value in values], "int64").reshape(objects.shape)


def _strip_tensors(data: Any, found_dtypes: set[dtypes.dtype] | None) -> Any:
    """Replace the tensors in `data` with arrays, and add the dtypes in it to `found_dtypes`."""
    if isinstance(data, list | tuple | range):
        if data and {type(item) for item in data} in ({float}, {int}, {bool}):
            _strip_tensors(data[0], found_dtypes)
            return data
        # As in PyTorch, a tensor of one element counts as a number here, whatever its shape.
        items = (
            x.reshape(()) if isinstance(x, engine.Tensor) and x.numel() == 1 else x for x in data
        )
        return [_strip_tensors(item, found_dtypes) for item in items]
    if isinstance(data, engine.Tensor):
        data = backend.to_host(data._array)
    if found_dtypes is not None and isinstance(data, np.ndarray | np.generic):
        found_dtypes.add(dtypes.from_numpy(data.dtype))
    elif found_dtypes is not None and isinstance(data, int | float):
        found_dtypes.add(dtypes.of_number(data))
    return data


def as_tensor(data: Any, dtype: dtypes.dtype | None = None, device: DeviceLike = None) -> Tensor:
    """Convert `data` as `tensor` does, but share the memory of a tensor or an array if possible."""
    if isinstance(data, np.ndarray) and (dtype is None or dtypes.to_numpy(dtype) == data.dtype):
        data = from_numpy(data).to(backend.get_default_device() if device is None else device)
    if isinstance(data, engine.Tensor):
        return data.to(device=device, dtype=dtype)
    return tensor(data, dtype=dtype, device=device)


def legacy_constructor(dtype: dtypes.dtype, args: tuple[Any, ...]) -> Tensor:
    """The tensor that `Tensor(…)` makes: integers are sizes, and anything else is data."""
    if len(args) == 1 and not isinstance(args[0], int | np.integer | shapes.Size):
        if isinstance(args[0], float):
            raise TypeError("Tensor needs sizes or a sequence. For one number, use tensor().")
        if isinstance(args[0], engine.Tensor):
            return args[0].data
        return as_tensor(args[0], dtype, backend.CPU).data
    return zeros(*(args or (0,)), dtype=dtype, device=backend.CPU)


def new(input: Tensor, *data_or_sizes: Any) -> Tensor:
    """`Tensor(…)` with this tensor's dtype and device. Older programs use it."""
    return legacy_constructor(input.dtype, data_or_sizes).to(input)


class TensorType:
    """An old-style constructor such as `FloatTensor`, which also stands for its dtype."""

    def __init__(self, name: str, dtype: dtypes.dtype, device: DeviceLike = None) -> None:
        self.__name__, self.dtype, self.device = name, dtype, device

    def __call__(self, *data_or_sizes: Any) -> Tensor:
        return legacy_constructor(self.dtype, data_or_sizes).to(self.device, self.dtype)

    def __instancecheck__(self, value: object) -> bool:
        if not isinstance(value, engine.Tensor):
            return False
        return value.dtype is self.dtype and self.device in (None, value.device)


def is_tensor(obj: object) -> bool:
    """Return whether `obj` is a tensor."""
    return isinstance(obj, engine.Tensor)


def scalar_for(op: str, value: Operand, target: Tensor) -> Tensor:
    """One number as a tensor without dimensions, ready to be stored in `target`."""
    value = tensor_or_number(op, value)
    if isinstance(value, engine.Tensor):
        if value.ndim:
            raise RuntimeError(f"{op} needs one number but got shape {tuple(value.shape)}.")
        return value.to(target.dtype)
    dtypes.check_fits(op, target.dtype, value)
    return full((), value, dtype=target.dtype, device=backend.CPU)


def full(size: Any, fill_value: Operand, **options: Unpack[CreationOptions]) -> Tensor:
    """Return a tensor of shape `size` filled with `fill_value`, by default in that value's type."""
    value = tensor_or_number("full", fill_value)
    value = value.item() if isinstance(value, engine.Tensor) else value
    dtype = options.get("dtype") or dtypes.of_number(value)
    numpy_dtype = dtypes.to_numpy(dtype)
    dtypes.check_fits("full", dtype, value)
    xp = backend.module_for(options.get("device"))
    with np.errstate(all="ignore"):
        number = np.array(value).astype(numpy_dtype)
    result = from_new_array(
        xp.full(parse_size("full", (size,)), number[()], numpy_dtype), dtype, **options
    )
    return ranges.record_upload(result, number)


def zeros(*sizes: Any, size: Any = None, **options: Unpack[CreationOptions]) -> Tensor:
    """Return a tensor of zeros: `zeros(2, 3)` or `zeros((2, 3))`."""
    dtype = dtypes.to_numpy(options.get("dtype") or dtypes.get_default_dtype())
    xp = backend.module_for(options.get("device"))
    result = from_new_array(xp.zeros(parse_size("zeros", sizes, size), dtype), **options)
    return ranges.record_extremes(result, (0,)) if result.is_cuda else result


def ones(*sizes: Any, size: Any = None, **options: Unpack[CreationOptions]) -> Tensor:
    """Return a tensor of ones: `ones(2, 3)` or `ones((2, 3))`."""
    return full(parse_size("ones", sizes, size), 1.0, **options)


def empty(*sizes: Any, size: Any = None, **options: Unpack[CreationOptions]) -> Tensor:
    """Return a tensor to be written to. It holds zeros, so forgetting to is at least repeatable."""
    return zeros(parse_size("empty", sizes, size), **options)


def arange(
    start: Any = 0, end: Any = None, step: Any = 1, **options: Unpack[CreationOptions]
) -> Tensor:
    """Return start, start + step, … up to but not including `end`. `arange(n)` counts from 0."""
    bounds = (0, start, step) if end is None else (start, end, step)
    start, end, step = (value.item() if hasattr(value, "item") else value for value in bounds)
    if step == 0 or (end - start) * step < 0 or not math.isfinite(end - start):
        raise RuntimeError(f"arange cannot get from {start} to {end} in steps of {step}.")
    is_integral = all(isinstance(value, int) for value in (start, end, step))
    dtype = options.get("dtype") or (dtypes.int64 if is_integral else dtypes.get_default_dtype())
    floating = dtypes.to_numpy(dtype).kind == "f"
    dtypes.check_fits("arange", dtype if floating else dtypes.int64, start, end, step)
    count = len(range(start, end, step)) if is_integral else math.ceil((end - start) / step)
    if not (floating or is_integral):  # PyTorch truncates first, but `end` only for int64.
        if dtype is dtypes.int64:
            return arange(int(start), int(end), int(step), **options)
        start, step = int(start), int(step)
    is_integral = is_integral and all(
        dtypes.fits(value, dtypes.int64) for value in (start, end, step)
    )
    values = start + step * np.arange(count, dtype="int64" if is_integral else "float64")
    return from_new_array(values, dtype, **options)


def linspace(start: Any, end: Any, steps: int, **options: Unpack[CreationOptions]) -> Tensor:
    """Return `steps` evenly spaced numbers from `start` to `end`, both included."""
    (count,) = parse_size("linspace", (steps,))
    dtype = options.get("dtype") or dtypes.get_default_dtype()
    dtypes.check_fits("linspace", dtype, start, end)
    ends = (float(value if dtype.is_floating_point else int(value)) for value in (start, end))
    values = np.linspace(*ends, count)  # type: ignore[call-overload]
    if dtype is dtypes.int64:  # As floats, the very largest integers round up and out of range.
        values = np.minimum(values, np.nextafter(2.0**63, 0))
    return from_new_array(values, **options)


def logspace(
    start: Any, end: Any, steps: int, base: float = 10.0, **options: Unpack[CreationOptions]
) -> Tensor:
    """Return `steps` numbers from baseˢᵗᵃʳᵗ to baseᵉⁿᵈ, whose exponents are evenly spaced."""
    if not (options.get("dtype") or dtypes.float32).is_floating_point:
        start, end = int(start), int(end)
    exponents = linspace(start, end, steps, dtype=dtypes.float64, device=backend.CPU)
    return from_new_array((base**exponents).numpy(), **options)


def eye(n: int, m: int | None = None, **options: Unpack[CreationOptions]) -> Tensor:
    """Return the n×m matrix, by default square, with ones on its diagonal and zeros elsewhere."""
    rows, columns = parse_size("eye", (n, n if m is None else m))
    return from_new_array(backend.module_for(options.get("device")).eye(rows, columns), **options)


def _inherit_options(input: Tensor, options: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    return {"dtype": input.dtype, "device": input.device} | given


def like_variant(make: Callable[..., Tensor], name: str = "") -> Callable[..., Tensor]:
    """Make the `_like` form of a creation function, such as `zeros_like`."""

    def make_like(input: Tensor, *args: Any, memory_format: Any = None, **options: Any) -> Tensor:
        result = make(input.shape, *args, **_inherit_options(input, options))
        if input._contiguous or memory_format is engine.contiguous_format:
            return result
        return layout.match_layout(result, (input,))

    name = name or make.__name__
    make_like.__name__ = make_like.__qualname__ = f"{name}_like"
    make_like.__doc__ = f"`{name}` with the shape of `input`, and by default its dtype and device."
    return make_like


def new_variant(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Make the `new_` method of a creation function, such as `new_zeros`."""

    def make_new(input: Tensor, *args: Any, **options: Any) -> Tensor:
        return make(*args, **_inherit_options(input, options))

    make_new.__doc__ = f"`{make.__name__}`, by default with this tensor's dtype and device."
    return make_new


zeros_like = like_variant(zeros)
ones_like = like_variant(ones)
empty_like = like_variant(empty)
full_like = like_variant(full)

FloatTensor = TensorType("FloatTensor", dtypes.float32)
DoubleTensor = TensorType("DoubleTensor", dtypes.float64)
LongTensor = TensorType("LongTensor", dtypes.int64)
IntTensor = TensorType("IntTensor", dtypes.int32)
ShortTensor = TensorType("ShortTensor", dtypes.int16)
CharTensor = TensorType("CharTensor", dtypes.int8)
ByteTensor = TensorType("ByteTensor", dtypes.uint8)
BoolTensor = TensorType("BoolTensor", dtypes.bool)
TENSOR_TYPES = (
    FloatTensor,
    DoubleTensor,
    LongTensor,
    IntTensor,
    ShortTensor,
    CharTensor,
    ByteTensor,
    BoolTensor,
)
