"""What some layers need beside `nn`. Exported scripts get a copy of the parts that they use.

They therefore keep to the API that the engine shares with PyTorch, and to a script's 88 columns.
"""

# mypy: disable-error-code="type-arg, no-any-return, attr-defined"

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import engine
from engine import nn


def causal_mask(x: engine.Tensor) -> engine.Tensor:
    """A mask that is true above the diagonal, so that no step sees a later one."""
    steps = x.size(1)
    return engine.ones(steps, steps, dtype=engine.bool, device=x.device).triu(1)


def hide_later_steps(scores: engine.Tensor) -> engine.Tensor:
    """Make the scores above the diagonal so low that a softmax gives them 0."""
    ones = engine.ones(scores.shape[-2:], dtype=engine.bool, device=scores.device)
    return scores.masked_fill(ones.triu(1), -10000.0)


def sinusoids(x: engine.Tensor) -> engine.Tensor:
    """The positional encoding of a sequence: sines and cosines of many wavelengths."""
    steps, width = x.shape[1:]
    step = engine.arange(steps, dtype=x.dtype, device=x.device).unsqueeze(1)
    column = engine.arange(width, dtype=x.dtype, device=x.device)
    angle = step / 10000 ** ((column - column % 2) / width)
    return engine.where(column % 2 == 0, angle.sin(), angle.cos())


def masked_mean(x: engine.Tensor, is_kept: engine.Tensor) -> engine.Tensor:
    """Average the steps of each sequence that are kept. With none, the mean is 0."""
    weights = is_kept.unsqueeze(-1).to(x.dtype)
    return (x * weights).sum(1) / weights.sum(1).clamp(min=1)


def window_std(x: engine.Tensor, eps: float) -> engine.Tensor:
    """The standard deviation of each feature over a sequence's steps."""
    return (x.var(1, correction=0, keepdim=True) + eps).sqrt()


def window_norm(x: engine.Tensor, eps: float) -> engine.Tensor:
    """Measure each feature from its last value, in its own standard deviations."""
    return (x - x[:, -1:]) / window_std(x, eps)


def window_denorm(y: engine.Tensor, x: engine.Tensor, eps: float) -> engine.Tensor:
    """Undo window_norm for a forecast `y` of the first feature of the window `x`."""
    return x[:, -1, :1] + y * window_std(x[:, :, 0], eps)


def initialize(layer: nn.Module, fill: Callable[[engine.Tensor], object]) -> None:
    """Initialize a layer's weights with `fill`, and its biases to zero."""
    has_matrices = any(weight.dim() > 1 for weight in layer.parameters())
    for name, weight in layer.named_parameters():
        if "bias" in name:
            nn.init.zeros_(weight)
        elif weight.dim() > 1 or not has_matrices:
            fill(weight)


def augment(x: engine.Tensor, flip: bool, shift: int) -> engine.Tensor:
    """Mirror images at random, and move each by up to `shift` pixels."""
    if flip:
        mirrored = engine.rand(len(x), 1, 1, 1, device=x.device) < 0.5
        x = engine.where(mirrored, x.flip(3), x)
    if shift:
        height, width = x.shape[2:]
        padded = nn.functional.pad(x, (shift,) * 4, mode="replicate")
        corners = engine.randint(2 * shift + 1, (len(x), 2)).tolist()
        parts = [padded[n, :, top:, left:] for n, (top, left) in enumerate(corners)]
        x = engine.stack([part[:, :height, :width] for part in parts])
    return x


def set_weights(layer: nn.Linear, rows: list[list[float]]) -> None:
    """Set a layer's weights to these rows, and its bias to zero."""
    layer.weight.data.copy_(engine.tensor(rows))
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)


def silence(x: engine.Tensor, units: list[int], axis: int) -> engine.Tensor:
    """Set some features or channels to zero."""
    silent = engine.zeros(x.size(axis), dtype=engine.bool, device=x.device)
    silent[units] = True
    return x.masked_fill(silent.reshape(-1, *[1] * (x.dim() - axis - 1)), 0)


def rearrange(
    x: engine.Tensor,
    split: tuple,
    order: tuple,
    shape: tuple,
) -> engine.Tensor:
    """Reshape each sample, put its axes in another order, and reshape it again."""
    return x.reshape(-1, *split).permute(0, *order).reshape(-1, *shape)


def contrastive_terms(
    distance: engine.Tensor, is_same: engine.Tensor, margin: float
) -> engine.Tensor:
    """The square of each distance, or if the two differ, of what it lacks."""
    lack = (margin - distance).relu()
    return engine.where(is_same.reshape(distance.shape) > 0, distance, lack).square()


def shift_right(ids: engine.Tensor, start: int) -> engine.Tensor:
    """Move each id one step later, and begin with `start`."""
    return engine.cat([engine.full_like(ids[:, :1], start), ids[:, :-1]], dim=1)


def with_final_state(result: tuple) -> tuple:
    """A recurrent layer's output and last states, each with a row for each sample."""
    output, state = result
    states = state if isinstance(state, tuple) else (state,)
    return output, *(part.transpose(0, 1).flatten(1) for part in states)


def initial_state(rows: engine.Tensor, size: int) -> engine.Tensor:
    """Rearrange a row for each sample into the state that a recurrent layer takes."""
    return rows.unflatten(1, (-1, size)).transpose(0, 1).contiguous()


def decode_greedily(predict: Callable, ids: engine.Tensor) -> engine.Tensor:
    """Give each step's scores, from the tokens that were chosen before it.

    `predict` maps a sequence to scores. Of `ids`, only the shape is used.
    """
    ids, scores = engine.zeros_like(ids), []
    for step in range(ids.size(1)):
        scores.append(predict(ids)[:, step])
        ids[:, step] = scores[-1].argmax(dim=-1)
    return engine.stack(scores, dim=1)


def run_blocks(blocks: Iterable, *values: engine.Tensor) -> Any:
    """Run blocks in turn. Each one's outputs replace the first of the inputs."""
    for block in blocks:
        result = block(*values)
        outputs = result if isinstance(result, tuple) else (result,)
        values = (*outputs, *values[len(outputs) :])
    return result


def submodules(parent: nn.Module, name: str, numbers: range) -> list[nn.Module]:
    """The modules whose names are `name` with each of these numbers filled in."""
    return [parent.get_submodule(name.format(number)) for number in numbers]


class BlockStack(nn.ModuleList):
    """Copies of a block that has several inputs."""

    def forward(self, *values: engine.Tensor) -> Any:
        return run_blocks(self, *values)


class WithExtraState(nn.Module):
    """A network whose state dict also has entries that no layer computes with.

    Each is a tensor, or the key of which it is a second name. A file may lack them.
    """

    extra_state: dict[str, engine.Tensor | str]

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        state = super().state_dict(*args, **kwargs)
        if not kwargs.get("prefix"):  # An outer module could not load them back.
            for key, entry in self.extra_state.items():
                state[key] = state[entry] if isinstance(entry, str) else entry
        return state

    def load_state_dict(self, state_dict: Any, *args: Any, **kwargs: Any) -> Any:
        state = dict(state_dict)
        for key, entry in reversed(self.extra_state.items()):
            if key in state and isinstance(entry, str):
                state.setdefault(entry, state.pop(key))
            elif key in state and not isinstance(entry, str):
                entry.copy_(state.pop(key))
        return super().load_state_dict(state, *args, **kwargs)


class FrozenBatchNorm(nn.BatchNorm1d):
    """Normalizes input of any rank by its running statistics, in training too."""

    def forward(self, input: engine.Tensor) -> engine.Tensor:
        tensors = self.running_mean, self.running_var, self.weight, self.bias
        return nn.functional.batch_norm(input, *tensors, eps=self.eps)


class DropoutPerSample(nn.Dropout2d):
    """Drops whole samples in training, by treating each as one channel."""

    def forward(self, x: engine.Tensor) -> engine.Tensor:
        return super().forward(x.reshape(x.size(0), 1, 1, -1)).reshape(x.shape)


class DotProductAttention(nn.Module):
    """Attention with no weights of its own. Its dropout applies only in training."""

    def __init__(
        self,
        causal: bool = False,
        dropout: float = 0.0,
        scale: float | None = None,
    ) -> None:
        super().__init__()
        self.causal, self.dropout, self.scale = causal, dropout, scale

    def forward(
        self,
        query: engine.Tensor,
        key: engine.Tensor,
        value: engine.Tensor,
        mask: engine.Tensor | None = None,
    ) -> engine.Tensor:
        causal, dropout = self.causal, self.dropout if self.training else 0.0
        if causal and mask is not None:  # PyTorch takes only one of the two.
            later = query.new_full((query.size(-2), key.size(-2)), float("-inf"))
            causal, mask = False, mask + later.triu(1)
        attend = nn.functional.scaled_dot_product_attention
        return attend(query, key, value, mask, dropout, causal, scale=self.scale)


class FixedValue(nn.Module):
    """Gives the same number everywhere."""

    def __init__(self, value: float, *shape: int) -> None:
        super().__init__()
        self.register_buffer("value", engine.full(shape, value), persistent=False)

    def forward(self, batch_size: int) -> engine.Tensor:
        return self.value.expand(batch_size, *self.value.shape)


class FixedTensor(nn.Module):
    """Gives the same tensor for each sample, from its numbers as text."""

    def __init__(self, shape: tuple | list, numbers: str) -> None:
        super().__init__()
        values = engine.tensor(list(map(float, numbers.replace(",", " ").split())))
        self.register_buffer("value", values.reshape(shape), persistent=False)

    def forward(self, batch_size: int) -> engine.Tensor:
        return self.value.expand(batch_size, *self.value.shape)


class LearnedValue(nn.Module):
    """Gives the same learned tensor for each sample."""

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(engine.empty(shape).normal_())

    def forward(self, batch_size: int) -> engine.Tensor:
        return self.weight.expand(batch_size, *self.weight.shape)


class LearnedScalars(nn.Module):
    """Holds the learned numbers of a formula."""

    def __init__(self, /, **values: float) -> None:
        super().__init__()
        for name, value in values.items():
            self.register_parameter(name, nn.Parameter(engine.tensor([value])))


class WeightedCrossEntropyLoss(nn.Module):
    """CrossEntropyLoss with class weights, which stay out of the state_dict."""

    def __init__(self, *weight: float, label_smoothing: float = 0.0) -> None:
        super().__init__()
        self.register_buffer("weight", engine.tensor(weight), persistent=False)
        self.label_smoothing = label_smoothing

    def forward(self, x: engine.Tensor, target: engine.Tensor) -> engine.Tensor:
        weight, smoothing = self.weight.to(x), self.label_smoothing
        return nn.functional.cross_entropy(x, target, weight, label_smoothing=smoothing)


class WeightedNLLLoss(nn.Module):
    """NLLLoss with class weights, which stay out of the state_dict."""

    def __init__(self, *weight: float) -> None:
        super().__init__()
        self.register_buffer("weight", engine.tensor(weight), persistent=False)

    def forward(self, x: engine.Tensor, target: engine.Tensor) -> engine.Tensor:
        return nn.functional.nll_loss(x, target, self.weight.to(x))


class WeightedBCEWithLogitsLoss(nn.Module):
    """BCEWithLogitsLoss with a pos_weight, which stays out of the state_dict."""

    def __init__(self, *pos_weight: float) -> None:
        super().__init__()
        self.register_buffer("pos_weight", engine.tensor(pos_weight), persistent=False)

    def forward(self, x: engine.Tensor, target: engine.Tensor) -> engine.Tensor:
        loss = nn.functional.binary_cross_entropy_with_logits
        return loss(x, target, pos_weight=self.pos_weight.to(x))


class WeightedBCELoss(nn.Module):
    """BCELoss in which a target of 1 counts pos_weight times, and one of 0 once."""

    def __init__(self, *pos_weight: float) -> None:
        super().__init__()
        self.register_buffer("pos_weight", engine.tensor(pos_weight), persistent=False)

    def forward(self, x: engine.Tensor, target: engine.Tensor) -> engine.Tensor:
        weight = 1 + (self.pos_weight.to(x) - 1) * target.detach()
        return nn.functional.binary_cross_entropy(x, target, weight)


class NoiseSource(nn.Module):
    """Draws new numbers for each sample: standard normal, or uniform from 0 to 1."""

    def __init__(self, *shape: int, uniform: bool = False) -> None:
        super().__init__()
        self.shape, self.uniform = shape, uniform
        self.generator: engine.Generator | None = None
        self.register_buffer("like", engine.zeros(()), persistent=False)

    def forward(self, batch_size: int) -> engine.Tensor:
        draw = engine.rand if self.uniform else engine.randn
        return draw(batch_size, *self.shape, generator=self.generator).to(self.like)


class ForwardDiffusion(nn.Module):
    """Mixes samples with noise, as a DDPM does, and can undo that level by level."""

    def __init__(self, levels: int, start: float, end: float, *shape: int) -> None:
        super().__init__()
        self.noise, self.level = NoiseSource(*shape), NoiseSource(uniform=True)
        beta = engine.linspace(start, end, levels, dtype=engine.float64)
        kept = (1 - beta).log().cumsum(0).exp()  # The fraction of the variance.
        self.register_buffer("beta", beta.float(), persistent=False)
        self.register_buffer("kept", kept.float(), persistent=False)

    def forward(self, x: engine.Tensor) -> tuple:
        """Return the noisy samples, the noise in them, and each one's level."""
        noise, levels = self.noise(x.size(0)), len(self.beta)
        level = (self.level(x.size(0)) * levels).long().clamp(0, levels - 1)
        kept = self.kept[level].reshape(-1, *[1] * (x.dim() - 1))
        return kept.sqrt() * x + (1 - kept).sqrt() * noise, noise, level

    def denoise(self, predict_noise: Callable, batch_size: int) -> Iterator:
        """Yield pure noise, and then what each level makes of it."""
        yield (x := self.noise(batch_size))
        for level in reversed(range(len(self.beta))):
            beta, kept = self.beta[level], self.kept[level]
            levels = engine.full((batch_size,), level, device=x.device)
            noise = predict_noise(x, levels)
            x = (x - beta / (1 - kept).sqrt() * noise) / (1 - beta).sqrt()
            if level:
                variance = beta * (1 - self.kept[level - 1]) / (1 - kept)
                x = x + variance.sqrt() * self.noise(batch_size)
            yield x
