"""Layers that train a network to generate, and the node that says what it generates."""

from dataclasses import dataclass
from typing import Any

from playground.layers.base import Family, ForwardContext, Layer, ShapeError, TensorSpec
from playground.layers.calls import ConstructorCall
from playground.layers.footprints import Footprint
from playground.layers.shapes import Shape, ValueType
from playground.schema import setting

DIRECT, DENOISING = "direct", "denoising"
_BETA_LIMITS = 1e-6, 0.999


@dataclass(frozen=True)
class AddNoise(Layer):
    """Mixes each sample with noise, by a level that is drawn at random: diffusion, forwards.

    Formula: the output keeps less of the input and has more of the noise, the higher the level is
    Shapes: any → the noisy sample, the noise in it, and the level as an id
    Use: For a diffusion model. Train a network to tell the noise from the output and the level.
    """

    family = Family.GENERATIVE
    stem = "diffuse"
    aliases = ("diffusion", "ddpm")
    outputs = ("output", "noise", "level")
    is_random = True
    memory = Footprint(2, 0, 2, 1, 2, keeps_inputs=False)

    levels: int = setting(50, "Levels", "The number of noise levels.", limits=(2, 1000))
    beta_start: float = setting(
        0.001, "First β", "The variance that the first level adds.", limits=_BETA_LIMITS
    )
    beta_end: float = setting(
        0.2, "Last β", "The variance that the last level adds.", limits=_BETA_LIMITS
    )

    def caption(self) -> str:
        return f"AddNoise · {self.levels} levels"

    def output_specs(self, x: TensorSpec, *others: TensorSpec) -> tuple[TensorSpec, ...]:
        return TensorSpec(x.shape), TensorSpec(x.shape), TensorSpec((), ValueType.IDS, self.levels)

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        schedule = self.levels, float(self.beta_start), float(self.beta_end)
        return ConstructorCall("ForwardDiffusion", (*schedule, *x.shape))


class ShiftRight(Layer):
    """Moves a sequence of ids one step later, behind a start token: teacher forcing.

    Formula: each step gets the id before it, and the first step gets a new id for the start
    Shapes: steps of ids → the same
    Use: Between the target and a causal decoder, which then learns each token from those before.
    """

    family = Family.GENERATIVE
    stem = "shift"
    aliases = ("teacher forcing",)
    output_type = None
    has_module = False
    is_weighted_sum = True
    memory = Footprint(2)

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        if not x.vocab_size or len(x.shape) != 1:
            raise ShapeError(f"needs a sequence of token ids but gets {x}. Put it after an Input.")
        return x.shape

    def output_specs(self, x: TensorSpec, *others: TensorSpec) -> tuple[TensorSpec, ...]:
        return (TensorSpec(self.output_shape(x), ValueType.IDS, x.vocab_size + 1),)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return ctx.lib.shift_right(x, ctx.inputs[0].vocab_size)


@dataclass(frozen=True)
class Generate(Layer):
    """Marks the value that is a new sample of the data. It takes no part in training.

    Formula: it hands on what it is given
    Shapes: the shape of the data's input, and perhaps a latent → samples
    Use: After a generator, a VAE's decoder (with its latent wired) or a diffusion model's guess.
    """

    family = Family.GENERATIVE
    stem = "samples"
    aliases = ("sample", "sampler")
    inputs = ("input", "latent")
    optional_inputs = 1
    outputs = ()
    memory = Footprint(0)

    sampler: str = setting(
        DIRECT, "Sampler",
        "Direct runs the layers once, with normal noise in place of any latent. Denoising takes "
        "the input for the noise in an AddNoise's output, and removes it level by level.",
        choices=(DIRECT, DENOISING),
    )  # fmt: skip

    def caption(self) -> str:
        return self.kind if self.sampler == DIRECT else f"{self.kind} · {self.sampler}"

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall | None:
        return ConstructorCall("NoiseSource", others[0].shape) if others else None

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return x
