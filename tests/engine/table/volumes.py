"""Volumes, patches, adaptive maxima, unpooling, and reading images at computed positions."""

from tests.engine.table.notation import each, lines
from tests.engine.table.spatial import calls

VOLUMES = [
    *calls(
        "conv3d",
        """
    volume, blocks; volume[0], blocks, v, (2, 1, 2), (1, 0, 2), (1, 2, 1); volume[:0], blocks, v
    volume, blocks[:, :1], v, groups=2; volume, blocks, v, padding="same", dilation=(1, 2, 3)
    """,
    ),
    *calls(
        "conv_transpose3d",
        """
    volume, blocks[:2]; volume[0], blocks[:2], v, (2, 1, 3), 1, (1, 0, 2), 2; volume[:0], blocks[:2]
    volume, blocks[:2], v[:2], output_padding=(2, 1, 0), dilation=3
    """,
    ),
    *calls(
        "max_pool3d avg_pool3d",
        """
    volume, 2; volume[0], (3, 2, 1), 1, (1, 1, 0); volume, 3, 2, 1, ceil_mode=True; volume[:0], 2
    """,
    ),
    *calls(
        "max_pool3d",
        """
    volume, 2, (1, 2, 1), 1, (2, 1, 2), return_indices=True
    flat.reshape(1, 2, 4, 2), 2, 1, 1, return_indices=True
    ties.reshape(1, 3, 2, 2), 2, 1, return_indices=True
    """,
    ),
    *calls("avg_pool3d", "volume, 3, 2, 1, True, False; volume, 2, divisor_override=3"),
    *each("F.avg_pool§, 2, 1, 1)", "1d(ints", "2d(ints[None]", "3d(ints.reshape(1, 3, 2, 2)"),
    *calls("adaptive_avg_pool3d", "volume, 1; volume[0], (3, None, 7); volume[:0], 2"),
]

MAXIMA = [
    *calls("adaptive_max_pool1d", "signal, 4; signal[0], (3,), True; ties, 3, True"),
    *calls("adaptive_max_pool2d", "image, 1; image, (3, None), True; image[0], 9; image[:0], 2"),
    *calls("adaptive_max_pool2d", "flat, 2, True; flat, 3, True"),
    *calls("adaptive_max_pool3d", "volume, (2, 3, 4), True; volume[0], 1"),
    *lines("""
    F.max_unpool1d(*F.max_pool1d(signal, 2, return_indices=True), 2, output_size=signal.shape)
    F.max_unpool2d(*F.max_pool2d(image, 2, 2, 1, return_indices=True), 2, 2, 1, (7, 6))
    F.max_unpool2d(*F.max_pool2d(image[0], (2, 3), return_indices=True), (2, 3))
    F.max_unpool3d(*F.max_pool3d(volume, (2, 1, 3), return_indices=True), (2, 1, 3))
    """),
]

PATCHES = [
    *calls("unfold", "image, 2; image[0], (3, 2), (1, 2), (2, 1), (2, 3); image[:0], 3; image, 1"),
    *calls("fold", "signal, 4, 2; signal[0], (5, 4), 2, (2, 1), 1, 2; signal[:0], (3, 3), 1"),
    *calls("pixel_shuffle", "image, 2; image[0], 1; image[None], 2"),
    *calls("pixel_unshuffle", "image[..., 1:, :], 3; image[0, :, :4], 2; image.mT, 1"),
    *calls("channel_shuffle", "image, 2; volume.transpose(1, 4), 3; signal, 1"),
]

SAMPLING = [
    *calls("upsample upsample_nearest upsample_bilinear", "image, 4; image, scale_factor=2"),
    *(
        f"F.grid_sample({given}, {mode!r}, {padding!r}, {align})"
        for mode in ("bilinear", "nearest", "bicubic")
        for padding in ("zeros", "border", "reflection")
        for given, align in [("image, keys[..., :2]", False), ("image, keys[..., 2:] * 2", True)]
    ),
    *calls(
        "grid_sample",
        """
    image.detach(), keys[..., :2].detach().sqrt()
    volume, values[:, None]; volume, values[:, None], "nearest", "reflection", True
    image[..., :1], keys[..., :2], padding_mode="reflection", align_corners=True
    """,
    ),
    *each(
        "F.affine_grid(§)",
        "cube[:, :2, :3], (2, 1, 3, 5)",
        "cube[:, :2, :3], (2, 1, 1, 4), True",
        "cube, volume.shape, True",
    ),
]

CASES = [*VOLUMES, *MAXIMA, *PATCHES, *SAMPLING]

MODULES = lines("""
    Conv3d(2, 3, 2) <- volume; Conv3d(2, 4, (1, 2, 3), 2, 1, 1, 2, False, "reflect") <- volume[0]
    ConvTranspose3d(2, 3, 2, 2) <- volume; ConvTranspose3d(2, 2, 3, 2, 1) <- volume, (8, 9, 12)
    MaxPool3d(2, 1, 1, return_indices=True) <- volume; AvgPool3d((1, 2, 3)) <- volume
    AdaptiveAvgPool3d(2) <- volume; AdaptiveMaxPool1d(4) <- signal; AdaptiveMaxPool3d(2) <- volume
    AdaptiveMaxPool2d((2, None), True) <- image
    MaxUnpool1d(3) <- *F.max_pool1d(signal, 3, return_indices=True)
    MaxUnpool2d(2) <- *F.max_pool2d(image, 2, return_indices=True), image.shape
    MaxUnpool3d(1, 1) <- *F.max_pool3d(volume, 1, return_indices=True)
    Unfold(2, stride=(1, 2)) <- image; Fold((4, 4), 2) <- signal; ChannelShuffle(2) <- image
    PixelShuffle(2) <- image; PixelUnshuffle(2) <- image[:, :, 1:]
    UpsamplingNearest2d(scale_factor=2) <- image; UpsamplingBilinear2d((3, 8)) <- image
    ZeroPad1d(2) <- signal; ZeroPad3d(1) <- volume; ConstantPad1d((1, 0), 2.5) <- signal
    ConstantPad2d(1, -1) <- image; ConstantPad3d(1, 0.5) <- volume; ReflectionPad1d(2) <- signal
    ReflectionPad3d((1, 0, 2, 1, 0, 3)) <- volume; ReplicationPad1d((0, 3)) <- signal
    ReplicationPad3d(1) <- volume; CircularPad1d(3) <- signal; CircularPad3d(1) <- volume
""")

MISTAKES = {
    "F.conv3d(signal, blocks)": r"conv3d needs an input of \(N, C, D, H, W\)",
    "F.conv3d(volume[:, :, :1], blocks)": "2×3×2 window does not fit in a 1×5×6 volume",
    "F.conv_transpose3d(volume, blocks[:2], output_padding=(1, 0, 0))": "less than the stride",
    "F.max_pool3d(volume, 2, padding=(2, 0, 0))": "max_pool3d can pad by at most half",
    "F.max_unpool1d(m, ints.abs(), 2)": "index 9 is out of bounds for size 8",
    "F.max_unpool1d(m, ints.abs(), 3, output_size=[20])": r"less than a stride from \(12,\)",
    "F.max_unpool1d(m, grid, 2)": "an index for each value",
    "F.unfold(image, 8)": "unfold's 8×8 window does not fit",
    "F.fold(signal, 5, 2)": r"\(N, C · 4, 16\) .* but got \(2, 4, 9\)",
    "F.pixel_shuffle(image, 3)": r"C · r², H, W\), but got 3 and \(2, 4, 7, 6\)",
    "F.pixel_unshuffle(image, 2)": "pixel_unshuffle needs",
    "F.channel_shuffle(image, 3)": "form 3 equal groups",
    "F.grid_sample(image, keys)": r"a grid \(N, H_out, W_out, 2\)",
    "F.grid_sample(image, keys[..., :2], 'linear')": "needs a mode in",
    "F.affine_grid(cube, image.shape)": r"a theta \(N, 2, 3\)",
}
