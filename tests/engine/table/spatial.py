"""Convolution, pooling, padding and resizing."""

from tests.engine.table.notation import each, lines


def calls(names, arguments):
    return [f"F.{name}({given})" for name in names.split() for given in lines(arguments)]


CONVOLUTION = lines("""
    F.conv2d(image, filters); F.conv2d(image, filters, b6, 2, 1); F.conv2d(image[0], filters, b6)
    F.conv2d(image, filters, stride=(3, 1), padding=(0, 2), dilation=(2, 3))
    F.conv2d(image, halves, b6, groups=2); F.conv2d(image, halves[:4, :1], padding=1, groups=4)
    F.conv2d(image, filters[..., :1, :1], stride=4); F.conv2d(image[:0], filters, b6)
    F.conv2d(image[:1], filters, padding=4); F.conv2d(image, filters, b6, 2, "valid")
    F.conv2d(image, filters, b6, padding="same"); F.conv2d(image[0], filters, None, 1, "same", 2)
    F.conv1d(signal, taps); F.conv1d(signal, taps, b6, 2, 3, 2); F.conv1d(signal[0], taps, b6)
    F.conv1d(signal, taps[:, :2], b6, (4,), groups=2); F.conv1d(signal[:0], taps)
    F.conv1d(signal, taps[..., :2], padding="same", dilation=3)
""")

TRANSPOSED = calls(
    "conv_transpose2d",
    """
    image, filters[:4]; image, filters[:4], v, 2, 1, 1; image[0], filters[:4], v, (3, 1), (0, 2)
    image, halves[:4], v, 2, groups=2; image, halves[:4], None, 2, 3, (0, 1), 1, 2
    image, halves[:4], output_padding=2, dilation=3; image[:0], filters[:4], v
    image[..., :1, :1], halves[:4], stride=4
    """,
) + calls("conv_transpose1d", "signal, taps[:4]; signal[0], taps[:4], v, 3, 1, 2, 1, 2")

POOLING = [
    *calls(
        "max_pool2d avg_pool2d",
        """
    image, 2; image, (2, 3); image, 3, 1; image, 3, 2, 1; image[0], 2; image, 1, 3; image[:0], 2
    flat, 2; flat, 2, 1; flat, 2, padding=1; flat, 3, 1, 1; image, (2, 4), ceil_mode=True
    image, 2, 2, 1, ceil_mode=True; image, 3, 2, 1, ceil_mode=True; image, 8, ceil_mode=True
    """,
    ),
    *calls(
        "max_pool1d avg_pool1d",
        """
    signal, 2; signal, 3, 2, 1; signal[0], (4,), ceil_mode=True; signal[:0], 2; ties, 2, 1, 1
    """,
    ),
    *each(
        "F.max_pool2d(§, return_indices=True)",
        *lines("""
    image, 2; image[0], (3, 2), 1, 1, (2, 3); image, 3, 2, 1, 1, True; flat, 2, 1, 1
    wild[None], 2, 1, 1; wild[None, 2:], 3, 1, 1; wild[2].expand(1, 4, 4), 3, 1, 1, 2
    ints[None], 2, 1, 1; image[:0], 2
    """),
    ),
    *each("F.max_pool1d(§, return_indices=True)", "signal, 3, 2, 1, 2, True", "wild, 2, 1, 1"),
    *calls(
        "avg_pool2d",
        """
    image, 3, 2, 1, False, False; image, (3, 4), 3, (1, 2), True, False
    image, 3, 2, 1, True, divisor_override=5
    """,
    ),
    "F.avg_pool1d(signal, 4, 3, 2, True, False)",
    *calls(
        "adaptive_avg_pool2d",
        """
    image, 1; image, (7, 3); image, 4; image[0], (None, 5); image, (9, 13); image[:0], 3; flat, 3
    """,
    ),
    *calls("adaptive_avg_pool1d", "signal, 1; signal, 3; signal, (4,); signal[0], 20; wild, 3"),
]

PADDING = [
    *(
        f"F.pad({given}, {mode!r})"
        for mode in ("constant", "reflect", "replicate", "circular")
        for given in lines("""
    signal, (2, 3); m, (3, 0); image, (1, 2, 3, 0); image[0], (0, 0, 1, 1); image, (-2, 3, 1, -1)
    signal, (-1, -2); signal, (0, 0); image, (1, 1, 1, 1, 1, 1); image[:0], (1, 1, 1, 1)
    wild, (1, 2); ints, (1, 2)
    """)
    ),
    *calls(
        "pad",
        """
    v, (1, 2), value=-inf; m, [1, 0, 0, 2], value=2.5; mask, (1, 1), value=True; v, (-4, 1); s, ()
    none, (0, 0, 1, 1); m, (9, 9), "replicate"; m, (4, 4), "circular"; m, (-3, 3), "reflect"
    """,
    ),
]

RESIZING = [
    *(
        f"F.interpolate(image, {given}, {mode})"
        for mode in ("", "mode='bilinear'", "mode='bilinear', align_corners=True")
        for given in lines("""
    scale_factor=2; scale_factor=(1.7, 0.6); scale_factor=1.7, recompute_scale_factor=True
    (10, 4); 1; (7, 6); (7, 20)
    """)
    ),
    *calls(
        "interpolate",
        """
    signal, 4; signal, scale_factor=3; signal, 20, mode="linear"; image[:0], 3; flat, 6
    signal, None, 0.5, "linear", True; signal[..., :1], 3, mode="linear"; bytes[None, None], 7
    image[None], (2, 9, 4); image[None], (2, 9, 4), mode="trilinear"; flat, 7, mode="bilinear"
    """,
    ),
]

CASES = [*CONVOLUTION, *TRANSPOSED, *POOLING, *PADDING, *RESIZING]

MODULES = lines("""
    Conv2d(4, 2, 3) <- image; Conv2d(4, 6, (2, 3), 2, (1, 0), 2, 2, False) <- image
    Conv2d(4, 2, (2, 3), padding="same") <- image; Conv2d(4, 2, 3, 2, "valid") <- image[0]
    Conv2d(4, 2, 3, 2, (2, 1), 1, 1, False, "reflect") <- image
    Conv2d(4, 2, (4, 3), padding="same", padding_mode="circular") <- image[0]
    Conv1d(4, 2, 3) <- signal; Conv1d(4, 2, 2, 2, 3, 2, 2, padding_mode="replicate") <- signal[0]
    ConvTranspose2d(4, 2, 3) <- image; ConvTranspose2d(4, 6, 3, 2, 1, 1, 2, False, 2) <- image
    ConvTranspose2d(4, 2, 3, 3, 1) <- image, (21, 17); ConvTranspose1d(4, 2, 3, 2) <- signal, [20]
    ConvTranspose2d(4, 2, 2, 2) <- image[0], (2, 15, 12)
    MaxPool2d(2) <- image; MaxPool2d((3, 2), 1, 1) <- image; AvgPool2d(3, 2, 1) <- image
    MaxPool2d(2, 2, 1, 2, True) <- image; MaxPool1d(2, ceil_mode=True) <- signal
    AvgPool2d(3, 2, 1, True, False) <- image; AvgPool2d(2, divisor_override=1) <- image
    AvgPool1d(2) <- signal; AvgPool1d(4, 3, 1, True, False) <- signal
    AdaptiveAvgPool1d(4) <- signal; AdaptiveAvgPool2d((3, None)) <- image
    Upsample(scale_factor=2) <- image; Upsample((3, 9), None, "bilinear", True) <- image
    Upsample(scale_factor=(1.5,), mode="linear", recompute_scale_factor=True) <- signal
    ZeroPad2d(1) <- image; ReflectionPad2d((1, 2, 0, 3)) <- image; ReplicationPad2d(2) <- image
    CircularPad2d(1) <- image[0]
""")

MISTAKES = {
    "F.conv2d(image, halves)": "needs an input of 2 channels, not 4",
    "F.conv2d(m, filters)": r"conv2d needs an input of \(N, C, H, W\)",
    "F.conv2d(image[..., :1], filters)": "3×2 window does not fit in a 7×1 image",
    "F.conv2d(image, taps)": "the weight needs 4 dimensions",
    "F.conv2d(image, filters, v)": r"the bias must be \(6,\), not \(4,\)",
    "F.conv2d(image.double(), filters)": "conv2d cannot take .* float64 and float32",
    "F.conv2d(image, halves[:, :1], groups=4)": "6 filters cannot be split into 4 groups",
    "F.conv2d(image, filters, stride=2, padding='same')": "stride 1 for padding='same'",
    "F.conv2d(image, filters, padding='full')": "'same' or 'valid', not 'full'",
    "F.conv1d(image, taps)": r"conv1d needs an input of \(N, C, L\)",
    "F.conv1d(signal, taps, dilation=5)": "conv1d's 11-long window does not fit in a 9-long signal",
    "F.conv_transpose2d(image, filters)": "needs an input of 6 channels, not 4",
    "F.conv_transpose2d(image, filters[:4], output_padding=1)": "less than the stride",
    "F.conv_transpose2d(image, filters[:4], padding=5)": "Use less padding",
    "nn.Conv2d(4, 3, 1, groups=2)": "cannot split 4 input and 3 output channels",
    "nn.Conv2d(1, 1, 3, 2, 'same')": "Conv2d needs stride 1",
    "nn.Conv1d(1, 1, 3, padding_mode='mirror')": "Conv1d needs a padding_mode in",
    "nn.ConvTranspose2d(1, 1, 3, padding_mode='reflect')": "only with 'zeros'",
    "nn.ConvTranspose2d(4, 1, 2, 2)(image, (16, 12))": r"from \(14, 12\) to \(15, 13\)",
    "F.max_pool2d(image, 2, padding=2)": "at most half",
    "F.max_pool2d(image, 8)": "max_pool2d's 8×8 window does not fit in a 7×6 image",
    "F.max_pool1d(signal, 2, 0)": "max_pool1d needs stride",
    "F.avg_pool2d(image, 2, divisor_override=0)": "divisor_override of 0",
    "F.adaptive_avg_pool2d(image, (1, 2, 3))": "output_size to be one number or 2",
    "F.adaptive_avg_pool2d(image[..., :0], 2)": "only N may be 0",
    "F.pad(m, (1, 1, 1))": "two amounts for each",
    "F.pad(v, (-3, -2))": "leaves nothing of dim 0",
    "F.pad(m, (4, 0), 'reflect')": "at most 3 to each end of dim 1",
    "F.pad(m, (5, 0), 'circular')": "at most 4 to each end of dim 1",
    "F.pad(image, (1, 1), 'replicate')": r"each dimension after \(N, C\)",
    "F.pad(m, (1, 1), 'reflect', 2)": "a value only with mode 'constant'",
    "F.pad(m, (1, 1), 'wrap')": "not 'wrap'",
    "F.interpolate(image)": "either size or scale_factor",
    "F.interpolate(image, 2, 2)": "and not both",
    "F.interpolate(image, (2, 2, 2))": "a size for each dimension",
    "F.interpolate(image, 2.5)": "whole numbers",
    "F.interpolate(image, scale_factor=0.1)": "sizes of 1 or more",
    "F.interpolate(image, 2, align_corners=True)": "only with the linear modes",
    "F.interpolate(image, 2, recompute_scale_factor=True)": "only with a scale_factor",
    "F.interpolate(signal, 2, mode='bilinear')": r"needs 4 dimensions.* \(2, 4, 9\)",
}
