"""Convolution, pooling, padding and resizing."""

from tests.engine.table.notation import lines

CONVOLUTION = lines("""
    F.conv2d(image, filters); F.conv2d(image, filters, b6, 2, 1); F.conv2d(image[0], filters, b6)
    F.conv2d(image, filters, stride=(3, 1), padding=(0, 2), dilation=(2, 3))
    F.conv2d(image, halves, b6, groups=2); F.conv2d(image, halves[:4, :1], padding=1, groups=4)
    F.conv2d(image, filters[..., :1, :1], stride=4); F.conv2d(image[:0], filters, b6)
    F.conv2d(image[:1], filters, padding=4)
""")

POOLING = [
    f"F.{name}({arguments})"
    for name in ("max_pool2d", "avg_pool2d")
    for arguments in lines("""
    image, 2; image, (2, 3); image, 3, 1; image, 3, 2, 1; image[0], 2; image, 1, 3; image[:0], 2
    flat, 2; flat, 2, 1; flat, 2, padding=1; flat, 3, 1, 1
    """)
]

CASES = [*CONVOLUTION, *POOLING]

MODULES = lines("""
    Conv2d(4, 2, 3) <- image; Conv2d(4, 6, (2, 3), 2, (1, 0), 2, 2, False) <- image
    MaxPool2d(2) <- image; MaxPool2d((3, 2), 1, 1) <- image; AvgPool2d(3, 2, 1) <- image
""")

MISTAKES = {
    "F.conv2d(image, halves)": "needs an input of 2 channels, not 4",
    "F.conv2d(m, filters)": r"conv2d needs an input of \(N, C, H, W\)",
    "F.conv2d(image[..., :1], filters)": "3×2 window does not fit in a 7×1 image",
    "F.max_pool2d(image, 2, padding=2)": "at most half",
}
