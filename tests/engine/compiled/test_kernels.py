"""Each compiled kernel against the NumPy kernel of the same name, which works in float64."""

import numpy as np
import pytest
import scipy.special
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from engine.kernels import (
    activation,
    attention,
    convolution,
    likelihood,
    normalization,
    pooling,
    recurrent,
    sets,
    softmax,
)
from engine.kernels.windows import Window

pytestmark = pytest.mark.slow

examples = settings(max_examples=120, derandomize=True, deadline=None, database=None)
compiled = sets.compiled_module
seeds = st.integers(0, 2**16)
# Around whole vectors of 4, 8 and 16 lanes, and around whole panels.
widths = st.sampled_from([1, 2, 3, 4, 7, 8, 15, 16, 17, 31, 32, 33, 48, 49, 64, 65, 100])


def pairs(minimum, maximum):
    return st.tuples(st.integers(minimum, maximum), st.integers(minimum, maximum))


def arrays(seed, *shapes):
    """Random arrays in random layouts: permuted, and perhaps with gaps, reversed or broadcast."""
    random = np.random.default_rng(seed)
    for shape in shapes:
        order, step = random.permutation(len(shape)), random.choice([1, 1, 1, 1, 2, -1, 0])
        order = order if random.random() < 0.6 else np.arange(len(shape))
        stored = [shape[dim] for dim in order]
        stored[-1] = max(1, abs(step) * stored[-1])
        array = random.standard_normal(stored, np.float32)[..., :: step or 1]
        yield np.broadcast_to(array.transpose(np.argsort(order)), shape)


def widened(value):
    is_single = isinstance(value, np.ndarray) and value.dtype == np.float32
    return value.astype(np.float64) if is_single else value


def assert_close(ours, exact, tolerance=5e-6):
    if isinstance(exact, tuple | list):
        for pair in zip(ours, exact, strict=True):
            assert_close(*pair, tolerance)
    elif exact is None:
        assert ours is None
    else:
        assert (ours.shape, ours.dtype.kind) == (exact.shape, exact.dtype.kind)
        scale = np.abs(exact, where=np.isfinite(exact), out=np.zeros_like(exact)).max(initial=1)
        np.testing.assert_allclose(ours, exact, rtol=0, atol=tolerance * scale)


def check(name, module, reference, *arguments):
    with np.errstate(all="ignore"):
        ours = getattr(compiled(module), name)(*arguments)
        exact = getattr(reference, name)(*map(widened, arguments))
    assert_close(ours, exact)
    return ours, exact


lengths = widths | st.sampled_from([255, 257, 390, 800, 2100])
stacks = st.sampled_from([((), ()), ((3,), (3,)), ((2, 1), (3,)), ((), (2,)), ((2, 3, 2), (3, 1))])


@examples
@given(lengths, lengths, lengths, stacks, seeds)
def test_products(m, k, n, stack, seed):
    assume(m * k * n < 10**8)
    a, b, bias = arrays(seed, (*stack[0], m, k), (*stack[1], k, n), (n,))
    assert_close(compiled("products").product(a, b), widened(a) @ widened(b))
    if a.ndim == b.ndim == 2:
        assert_close(compiled("products").affine(a, b, bias), widened(a) @ widened(b) + bias)
        assert_close(compiled("channel_norm").column_sums(a), widened(a).sum(0))


@examples
@given(st.lists(widths, min_size=2, max_size=4), seeds)
def test_copies(shape, seed):
    assume(np.prod(shape) < 10**6)
    result = compiled("copies").contiguous(array := next(arrays(seed, shape)))
    assert result.flags.c_contiguous
    np.testing.assert_array_equal(result, array)


def check_convolution(method, images, outputs, window, groups, seed):
    size, positions = images[2:], window.positions(images[2:])
    assume(min(positions) > 0)
    filters = (outputs, images[1] // groups, *window.kernel)
    x, w, bias, dy = arrays(seed, images, filters, (outputs,), (images[0], outputs, *positions))
    check("convolve", method, convolution, x, w, bias if seed % 2 else None, window, groups)
    check("input_gradient", method, convolution, dy, w, window, groups, size)
    check("weight_gradient", method, convolution, dy, x, window, groups)


batches = st.sampled_from([1, 2, 5, 19])
windows = st.builds(Window, pairs(1, 5), pairs(1, 3), pairs(0, 3), pairs(1, 2), st.just(False))


@examples
@given(batches, widths, widths, pairs(1, 14), windows, st.sampled_from([1, 1, 2, 3]), seeds)
def test_direct_convolution(batch, inputs, outputs, size, window, groups, seed):
    images = (batch, inputs * groups, *size)
    check_convolution("convolution", images, outputs * groups, window, groups, seed)


@examples
@given(st.integers(1, 9), st.integers(1, 9), pairs(20, 40), windows, seeds)
def test_convolution_with_few_filters_and_many_windows(inputs, outputs, size, window, seed):
    check_convolution("convolution", (24, inputs, *size), outputs, window, 1, seed)


@examples
@given(batches, widths, widths, pairs(1, 6), windows, seeds)
def test_convolution_by_patches(batch, inputs, outputs, size, window, seed):
    check_convolution("patches", (batch, inputs, *size), outputs, window, 1, seed)


@examples
@given(batches, widths, pairs(1, 14), windows, seeds)
def test_depthwise_convolution(batch, channels, size, window, seed):
    check_convolution("depthwise", (batch, channels, *size), channels, window, channels, seed)


@examples
@given(batches, widths, widths, pairs(1, 34), pairs(0, 2), seeds)
def test_winograd(batch, inputs, outputs, size, padding, seed):
    window = Window((3, 3), (1, 1), padding)
    check_convolution("winograd", (batch, inputs, *size), outputs, window, 1, seed)


@examples
@given(batches, widths, pairs(1, 14), windows, st.booleans(), seeds)
def test_pooling_with_ties_infinities_and_nan(batch, channels, size, window, ceil_mode, seed):
    padding = tuple(min(pad, side // 2) for pad, side in zip(window[2], window[0], strict=True))
    window = window._replace(padding=padding, ceil_mode=ceil_mode)
    assume(min(window.positions(size)) > 0)
    x, dy = arrays(seed, (batch, channels, *size), (batch, channels, *window.positions(size)))
    check("window_sums", "pooling", pooling, x, window)
    check("unpool", "pooling", pooling, dy, x, window, size)
    assume(pooling.window_sums(np.ones_like(x), window).all())  # Or some window has no argmax.
    x = np.where(x < -0.5, -np.inf, np.where(x > 2, np.nan, x.round()))
    (_, argmax), _ = check("maximum", "pooling", pooling, x, window, True)
    check("unpool", "pooling", pooling, dy, argmax, window, size, argmax)


@examples
@given(st.sampled_from(["batch", "group", "layer"]), batches, widths, widths, widths, seeds)
def test_normalization(kind, batch, a, b, c, seed):
    shape = (batch, a, b, c) if kind == "group" else (batch, a, b, c)[: 2 + seed % 3]
    dims, features = {
        "batch": ((0, *range(2, len(shape))), (1, a, 1, 1)[: len(shape)]),
        "group": ((2, 3), (1, a, b, 1)),
        "layer": ((len(shape) - 1,), (*[1] * (len(shape) - 1), shape[-1])),
    }[kind]
    assume(np.prod([shape[dim] for dim in dims]) > 3 and np.prod(shape) < 10**6)
    x, dy, weight, bias = arrays(seed, shape, shape, features, features)
    weight, bias = (None, None) if seed % 4 == 0 else (weight, bias)
    module = "layer_norm" if kind == "layer" else "channel_norm"
    (_, ours), (_, exact) = check("normalize", module, normalization, x, dims, weight, bias, 1e-2)
    grads = compiled(module).gradients(dy, x, ours, dims, weight, features)
    expected = normalization.gradients(widened(dy), widened(x), exact, dims, weight, features)
    # With a broadcast dy, the terms of these sums cancel, and only their rounding is left.
    assert_close(grads, expected, 5e-6 if all(dy.strides) and all(x.strides) else 1e-3)


@examples
@given(batches, lengths, seeds)
def test_softmax_and_cross_entropy(rows, width, seed):
    x, dy = arrays(seed, (rows, width), (rows, width))
    x, labels = 20 * x, np.random.default_rng(seed).integers(0, width, 2 * rows)[::2]
    y, _ = check("softmax", "softmax", softmax, x, 1)
    check("softmax_gradient", "softmax", softmax, dy, y, 1)
    check("softmax", "softmax", softmax, np.where(x > 50, np.nan, np.where(x < 0, -np.inf, x)), 1)
    (loss, ours), (total, exact) = (
        compiled("softmax").cross_entropy(x, labels),
        likelihood.cross_entropy(widened(x), labels),
    )
    assert_close(loss, total)
    dy = np.array(3, np.float32)
    assert_close(compiled("softmax").gradient(*ours, dy, 7), likelihood.gradient(*exact, dy, 7))


@examples
@given(st.sampled_from([(), (3,), (2, 3)]), widths, widths, widths, widths, seeds)
def test_attention_with_masks_that_hide_whole_rows(stack, queries, keys, width, outputs, seed):
    masks = [(queries, keys), (1, keys), (queries, 1), (*stack, queries, keys), (keys,)]
    shapes = (queries, width), (keys, width), (keys, outputs), (queries, outputs)
    q, k, v, dy, mask = arrays(seed, *((*stack, *shape) for shape in shapes), masks[seed % 5])
    mask = None if seed % 7 == 0 else np.where(mask < 0, -np.inf, mask)
    y, weights = compiled("attention").attend(q, k, v, mask, 0.2)
    exact, saved = attention.attend(*map(widened, (q, k, v, mask)), 0.2)
    assert_close(y, exact)
    grads = compiled("attention").gradients(dy, q, k, v, weights, 0.2)
    assert_close(grads[:3], attention.gradients(*map(widened, (dy, q, k, v)), saved, 0.2)[:3], 1e-4)


@examples
@given(st.integers(1, 6), batches, widths, widths, seeds)
def test_lstm(steps, batch, inputs, size, seed):
    weights = (4 * size, inputs), (4 * size, size), (4 * size,), (4 * size,)
    shapes = (steps + 1, batch, size), (steps, batch, inputs), (batch, size), (batch, size)
    dy, *operands = arrays(seed, *shapes, *weights)
    operands[3:] = [each / 8 for each in operands[3:5]] + (operands[5:] if seed % 2 else [None] * 2)
    ours, exact = compiled("recurrent").Lstm(*operands), recurrent.Lstm(*map(widened, operands))
    assert_close(ours.outputs(), exact.outputs())
    arguments = dy, *operands[3:5], seed % 3 > 0
    assert_close(ours.gradients(*arguments), exact.gradients(*map(widened, arguments)), 2e-5)


def awkward_floats():
    sizes = np.geomspace(1e-30, 1e30, 3000)
    limits = [0, np.inf, np.nan, 87, 88.7, 88.8, 104]
    values = np.concatenate([sizes, limits, np.linspace(0, 20, 3001)])
    return np.concatenate([values, -values]).astype(np.float32)


@pytest.mark.parametrize(
    "name", ["relu", "leaky_relu", "tanh", "sigmoid", "silu", "gelu", "gelu_tanh"]
)
def test_activations_are_as_exact_as_numpys_and_meet_inf_and_nan_alike(name):
    x, slope = awkward_floats(), (0.1,) if name == "leaky_relu" else ()
    dy, loops = np.full_like(x, 0.7), compiled("elementwise")
    for rule, arguments in ((name, (x, *slope)), (f"{name}_gradient", (dy, x, *slope))):
        rule = getattr(activation, rule).__wrapped__
        with np.errstate(all="ignore"):
            expected = rule(np, *arguments)
        ours = loops.apply(rule, arguments, in_place=False)
        np.testing.assert_allclose(ours, expected, rtol=1e-6, atol=2e-6)


@pytest.mark.parametrize(("name", "exact"), [("tanh", np.tanh), ("sigmoid", scipy.special.expit)])
def test_small_values_keep_their_relative_precision(name, exact):
    x = awkward_floats()
    ours = compiled("elementwise").apply(getattr(activation, name).__wrapped__, (x,), False)
    np.testing.assert_allclose(ours, exact(widened(x)), rtol=4e-7, atol=1e-37)
