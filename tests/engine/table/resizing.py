"""The modes of `interpolate` that weigh more than two inputs, and images of bytes."""

from tests.engine.table.notation import each, lines

_TARGETS = lines("""
    scale_factor=2; scale_factor=(1.7, 0.6); (3, 2); 1; (7, 20)
    scale_factor=0.7, recompute_scale_factor=True
""")
_SMOOTH_MODES = lines("""
    mode="bicubic"; mode="bicubic", align_corners=True; mode="bicubic", antialias=True
    mode="bilinear", antialias=True; mode="bilinear", antialias=True, align_corners=True
""")
_BYTES = "t.tensor(np.random.default_rng(0).integers(256, size=(2, 3, 13, 9), dtype='uint8'))"

CASES = [
    *(
        f"F.interpolate(image, {target}, {mode})"
        for mode in (*_SMOOTH_MODES, "mode='area'", "mode='nearest-exact'")
        for target in _TARGETS
    ),
    *(
        f"F.interpolate({_BYTES}, {size}, {mode})"
        for mode in (*_SMOOTH_MODES, "mode='bilinear'", "mode='nearest-exact'")
        for size in ((5, 4), (17, 20))
    ),
    # Where a factor keeps the size, PyTorch's gradient is not the derivative of its own result.
    *each("F.interpolate(image.detach(), None, 1.1, §)", *_SMOOTH_MODES, "mode='nearest-exact'"),
    *each("F.interpolate(signal, 4, mode='§')", "area", "nearest-exact"),
    *each("F.interpolate(image[None], (3, 9, 4), mode='§')", "area", "nearest-exact"),
    *each("F.interpolate(image[:0], 3, mode='§')", "area", "bicubic"),
    "F.interpolate(image[..., :1, :2], 5, mode='bicubic')",
]

MISTAKES = {
    "F.interpolate(image, 2, mode='cubic')": "has the modes .* but not 'cubic'",
    "F.interpolate(signal, 2, mode='bicubic')": "needs 4 dimensions",
    "F.interpolate(image, 2, antialias=True)": "antialias with bilinear and bicubic, not 'nearest'",
    "F.interpolate(image, 2, mode='area', align_corners=False)": "only with the linear modes",
    "F.interpolate(ints[None, None], 2, mode='bicubic')": "int64",
}
