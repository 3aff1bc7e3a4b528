"""Dropout's mask, drawn on a GPU from the very numbers that NumPy's PCG64 gives on the host.

PCG64's state follows s ← a · s + c, modulo 2¹²⁸. Any number of such steps is again one step of that
form, so each thread can jump to its own place in the stream.
"""

from math import prod

import numpy as np

from engine import backend
from engine.backend import Array
from engine.kernels.gpu.launch import Kernel
from engine.shapes import Shape

_WORDS_PER_THREAD = 16  # A jump costs many draws, so a thread should make several.

_PCG64 = """
typedef unsigned long long Word;
struct Wide { Word high, low; };

__device__ inline Wide operator+(Wide a, Wide b) {
    const Word low = a.low + b.low;
    return {a.high + b.high + (low < a.low), low};
}

__device__ inline Wide operator*(Wide a, Wide b) {
    const Word half = 0xFFFFFFFF, a0 = a.low & half, a1 = a.low >> 32;
    const Word b0 = b.low & half, b1 = b.low >> 32, middle = a1 * b0 + (a0 * b0 >> 32);
    const Word carry = a1 * b1 + (middle >> 32) + ((a0 * b1 + (middle & half)) >> 32);
    return {a.high * b.low + a.low * b.high + carry, a.low * b.low};
}

struct Step { Wide a, c; };

__device__ inline Step repeated(Step step, Index times) {
    Step total = {{0, 1}, {0, 0}};
    for (; times; times /= 2) {
        if (times % 2) total = {step.a * total.a, step.a * total.c + step.c};
        step = {step.a * step.a, step.a * step.c + step.c};
    }
    return total;
}

__device__ inline Word output(Wide state) {
    const Word bits = state.high ^ state.low, turn = state.high >> 58;
    return bits >> turn | bits << ((64 - turn) % 64);
}

// NumPy makes a float32 below 1 from the top 24 of 32 bits.
__device__ inline bool is_kept(unsigned int bits, double p) {
    return float(bits >> 8) / 16777216 >= float(p);
}
"""

# A word gives two draws, its low half first. A half left over from an earlier draw precedes them.
_keep_mask = Kernel(
    "keep_mask",
    """
    const Wide multiplier = {0x2360ED051FC65DA4, 0x4385DF649FCCF645};
    const Step step = {multiplier, {Word(increment.y), Word(increment.x)}};
    const Step first = repeated(step, thread + 1), next = repeated(step, threads);
    Wide state = first.a * Wide{Word(start.y), Word(start.x)} + first.c;
    if (has_spare && thread == 0) keep(0) = is_kept(spare, p);
    for (Index i = has_spare + 2 * thread; i < keep.shape[0]; i += 2 * threads) {
        const Word word = output(state);
        keep(i) = is_kept(word, p);
        if (i + 1 < keep.shape[0]) keep(i + 1) = is_kept(word >> 32, p);
        state = next.a * state + next.c;
    }
    """,
    _PCG64,
)


def _halves(number: int) -> tuple[int, ...]:
    """A number of 128 bits as two signed ones of 64, the high one first."""
    return tuple(np.frombuffer(number.to_bytes(16), ">i8").tolist())


def keep_mask(rng: np.random.Generator, shape: Shape, p: float) -> Array:
    """`rng.random(shape, float32) >= p` on the GPU. It leaves `rng` as that would."""
    bits = rng.bit_generator
    assert isinstance(bits, np.random.PCG64)
    count, state = prod(shape), bits.state
    keep, has_spare = backend.cupy.empty(count, bool), state["has_uint32"]
    _keep_mask(
        -(-count // (2 * _WORDS_PER_THREAD)), keep=keep, p=float(p),
        start=_halves(state["state"]["state"]), increment=_halves(state["state"]["inc"]),
        has_spare=has_spare, spare=state["uinteger"],
    )  # fmt: skip
    # Skip all but the last word. That one is drawn, since half of it may be left over.
    if (skipped := (count - has_spare - 1) // 2) > 0:
        bits.advance(skipped)
        count -= has_spare + 2 * skipped
    rng.random(count, np.float32)
    return keep.reshape(shape)
