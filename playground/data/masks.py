"""A user's images with a mask for each, as a data source for segmentation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from math import prod
from pathlib import Path

import numpy as np

from playground.data import mask_values
from playground.data.image_folders import FolderScan
from playground.data.images import ImageSource, ImageTargets
from playground.data.mask_files import read_masks
from playground.data.mask_folders import pair_masks, scan_mask_folders
from playground.data.readers import image_files
from playground.data.readers.fields import match_labels
from playground.data.readers.files import Progress, ignore_progress
from playground.data.readers.image_files import FileListing
from playground.data.source import DataArrays, DataDescription
from playground.errors import UserError

_SIDE_MULTIPLE = 4
"""A U-Net that halves an image twice needs its sides to be a multiple of this."""
_INSPECTED_MASKS, _INSPECTED_SIZE = 20, (32, 32)
_BYTES_PER_MASK_PIXEL = 24


@dataclass(frozen=True)
class MaskSource(ImageSource):
    """A folder of images and a folder of masks, which give the class of each pixel."""

    kind = "masks"

    # These are not settings here, because a mask would not follow its image.
    flip: bool = False
    shift: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.flip or self.shift or self.legacy_split:
            raise UserError("Images with masks have no flip, shift or split of format 1.")

    def describe(self) -> DataDescription:
        credit = f"Images and masks in {self.title}."
        return replace(super().describe(), credit=credit, target_shape=self.shape[1:])

    def load(self) -> DataArrays:
        arrays = super().load().arrays()  # The cache keeps masks as bytes.
        arrays |= {name: y.astype(np.int64) for name, y in arrays.items() if name.startswith("y_")}
        return DataArrays(**arrays, extra={}, series=None)

    def _shape(self, size: int, coloured: bool) -> tuple[int, int, int]:
        return super()._shape(max(_SIDE_MULTIPLE, size - size % _SIDE_MULTIPLE), coloured)

    def _scan(self, names: Sequence[str]) -> FolderScan:
        return scan_mask_folders(names)

    def _bytes_to_read(self, shape: tuple[int, ...]) -> int:
        return super()._bytes_to_read(shape) + _BYTES_PER_MASK_PIXEL * prod(shape[1:])

    def _read_targets(
        self, listing: FileListing, scan: FolderScan, shape: tuple[int, ...], progress: Progress
    ) -> ImageTargets:
        """Return the mask of each image in `scan`, unless it has a class without an output."""
        masks = {name: label.label for name, label in scan.labels.items()}
        batch = read_masks(listing, masks, shape[1:], progress)
        if not batch.names:
            errors = batch.skipped or [x for x in scan.skipped if image_files.is_image(x[0])]
            cause = image_files.describe_commonest_error(errors)
            raise UserError(f"None of its images can be read together with its mask.{cause}")
        found = mask_values.find_classes(batch.pixels)
        if len(found.names) < 2:
            raise UserError(
                f"Its masks need 2 or more classes, but at {shape[1]}×{shape[2]} every pixel is "
                f"{found.names[0]}."
            )
        classes, notes = self._match_classes(found.names)
        y = np.array(match_labels(found.names, classes), np.int8)[found.indices]
        is_kept = (y >= 0).all((1, 2))
        names, notes = list(compress(batch.names, is_kept)), notes + found.notes + batch.notes
        y = y[is_kept].astype(np.uint8)
        return ImageTargets(classes, y, names, scan.skipped + batch.skipped, notes)


def has_masks(path: Path) -> bool:
    """Return whether a folder or a zip file holds images and their masks, rather than classes.

    Where the folders' names leave a doubt, as "photos" and "masks" do, the pixels decide.
    """
    with image_files.list_files(path) as listing:
        scan, is_plain = pair_masks(listing.names)
        if is_plain or not scan.labels:
            return is_plain
        names = list(scan.labels)[:: max(1, len(scan.labels) // _INSPECTED_MASKS)]
        masks = {name: scan.labels[name].label for name in names}
        pixels = read_masks(listing, masks, _INSPECTED_SIZE, ignore_progress).pixels
    try:
        return bool(np.ptp(mask_values.find_classes(pixels).indices, axis=(1, 2)).any())
    except UserError:
        return False
