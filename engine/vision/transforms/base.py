"""The base of the transforms: which parts of a sample they change, and how they draw numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import Any, ClassVar, TypeAlias

import engine
from engine._tensor import Tensor
from engine.nn import Module
from engine.vision.transforms.functional.images import get_dimensions, is_pil
from engine.vision.tv_tensors import Image, marked_like

Params: TypeAlias = dict[str, Any]
Range: TypeAlias = float | Sequence[float]


class Transform(Module):
    """The base class of transforms. A subclass defines `transform`, and if random, `make_params`.

    A sample may be one image, or several values in any nest of tuples, lists and dicts. All of its
    PIL images and `tv_tensors.Image`s are changed alike. If it has none, its first tensor is taken
    for the image. Everything else, such as a label, is passed on as it is.
    """

    _shown: ClassVar[str] = ""
    """The names of the settings that `repr` shows."""
    _needs_an_image: ClassVar[bool] = True

    def __init__(self) -> None:
        super().__init__()

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw the random numbers for one sample, given the list of its images."""
        return {}

    def transform(self, inpt: Any, params: Params) -> Any:
        """Change one image, using what `make_params` drew."""
        raise NotImplementedError(f"{type(self).__name__} must define transform.")

    def _choose(self, leaves: list[Any]) -> list[int]:
        """The positions of the values that are to be changed."""
        images = [i for i, leaf in enumerate(leaves) if isinstance(leaf, Image) or is_pil(leaf)]
        return images or [i for i, leaf in enumerate(leaves) if isinstance(leaf, Tensor)][:1]

    def forward(self, *inputs: Any) -> Any:
        sample = inputs[0] if len(inputs) == 1 else inputs
        leaves = list(_leaves(sample))
        chosen = self._choose(leaves)
        if self._needs_an_image and not chosen:
            raise TypeError(
                f"{type(self).__name__} needs a PIL image or a tensor but got "
                f"{type(sample).__name__}. Put ToTensor() before it."
            )
        params = self.make_params([leaves[i] for i in chosen])
        for i in chosen:
            leaves[i] = self._apply_to(leaves[i], params)
        return _rebuilt(sample, iter(leaves))

    def _apply_to(self, leaf: Any, params: Params) -> Any:
        return marked_like(leaf, self.transform(leaf, params))

    def extra_repr(self) -> str:
        settings = {name: getattr(self, name) for name in self._shown.split()}
        return ", ".join(
            f"{k}={v.value if isinstance(v, Enum) else v}" for k, v in settings.items()
        )


class Sometimes(Transform):
    """The base of the transforms that act with probability `p`."""

    _shown = "p"

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = probability(p)

    def forward(self, *inputs: Any) -> Any:
        return super().forward(*inputs) if chance(self.p) else in_turn([], inputs)


def _leaves(sample: Any) -> Iterator[Any]:
    if isinstance(sample, dict | list | tuple):
        for part in sample.values() if isinstance(sample, dict) else sample:
            yield from _leaves(part)
    else:
        yield sample


def _rebuilt(sample: Any, leaves: Iterator[Any]) -> Any:
    """A nest like `sample`, with new leaves."""
    if isinstance(sample, dict):
        rebuilt = sample.copy()
        rebuilt.update({key: _rebuilt(part, leaves) for key, part in sample.items()})
        return rebuilt
    if isinstance(sample, list | tuple):
        parts = [_rebuilt(part, leaves) for part in sample]
        return type(sample)(*parts) if hasattr(sample, "_fields") else type(sample)(parts)
    return next(leaves)


def in_turn(steps: Sequence[Callable[..., Any]], inputs: tuple[Any, ...]) -> Any:
    """Pass one input, or several side by side, through each of the steps."""
    several = len(inputs) > 1
    for step in steps:
        inputs = step(*inputs) if several else (step(*inputs),)
    return inputs if several else inputs[0]


def reference(images: list[Any]) -> Any:
    """One of a sample's images, to measure. All must have its size, to be changed alike."""
    sizes = sorted({tuple(get_dimensions(image)[1:]) for image in images})
    if len(sizes) > 1:
        raise ValueError(f"The images of a sample must have one size, but have {sizes}.")
    return images[0]


def probability(p: float) -> float:
    if not 0 <= p <= 1:
        raise ValueError(f"p is a probability, from 0 to 1, but got {p}.")
    return p


def as_range(name: str, value: Range, centre: float = 0) -> list[float]:
    """[low, high], from those two or from how far they lie from `centre`."""
    limits = value if isinstance(value, Sequence) else (centre - value, centre + value)
    if len(limits) != 2 or limits[0] > limits[1]:
        raise ValueError(f"{name} must be (low, high) or a number ≥ 0, not {value}.")
    return [float(limit) for limit in limits]


# These draw as torchvision does, so that a seed gives its crops and flips.


def chance(p: float) -> bool:
    return bool(engine.rand(1, device="cpu") < p)


def uniform(low: float, high: float) -> float:
    return float(engine.empty(1, device="cpu").uniform_(low, high))


def up_to(highest: int) -> int:
    return int(engine.randint(0, highest + 1, (1,), device="cpu"))


def area_and_ratio(area: int, scale: Sequence[float], ratio: Sequence[float]) -> list[int]:
    """The two sides of a random rectangle. The ratio of the first to the second is log-uniform."""
    area_drawn = area * uniform(*scale)
    logs = engine.tensor(ratio, device="cpu").log().tolist()
    aspect = float(engine.tensor(uniform(*logs), device="cpu").exp())
    return [round((area_drawn * aspect) ** 0.5), round((area_drawn / aspect) ** 0.5)]
