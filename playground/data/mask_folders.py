"""Pair each image with its mask, by the names of their folders and files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from playground.data.image_folders import NO_TRAIN_FOLDER, SUBSET_WORDS, FolderScan, ImageLabel
from playground.data.readers.files import display_name
from playground.data.readers.image_files import IMAGE_SUFFIXES, is_image
from playground.data.splitting import TRAIN
from playground.errors import UserError

_IMAGE, _MASK = "image", "mask"
_PLAIN_IMAGE_WORDS = "images?|imgs?"
_ROLE_WORDS = {
    _MASK: "masks?|labels?|annotations?|ann|annos?|annots?|truths?|gts?|segmentations?|segs?"
    "|trimaps?|targets?",
    _IMAGE: f"{_PLAIN_IMAGE_WORDS}|inputs?|frames?|photos?|pictures?|originals?|raw|rgb|scans?",
}
"""A folder with words of both roles, such as "mask_images", has the first."""
_FILLER_WORDS = "ground|class|jpeg|jpg|png|dir|set|data"
_KNOWN_WORDS = "|".join([*_ROLE_WORDS.values(), *SUBSET_WORDS.values(), _FILLER_WORDS])
_FILE_AFFIXES = "|".join(
    [*_ROLE_WORDS.values(), "ground|groundtruth|segmented|l|sat", *(x[1:] for x in IMAGE_SUFFIXES)]
)


class _File(NamedTuple):
    """What the path of an image or a mask says about it."""

    name: str
    role: str
    subset: int | None
    place: tuple[str, ...]
    """The other words in its folders' names, such as a patient's id."""
    is_plain: bool
    """Whether its folder is called "images", "masks" or the like, and nothing more."""


class MaskPairs(NamedTuple):
    """The result of pairing images with masks."""

    scan: FolderScan
    """Each image's `label` is the name of its mask's file."""
    is_plain: bool
    """Whether the folders' names leave no doubt that they are not classes."""


def pair_masks(names: Sequence[str]) -> MaskPairs:
    """Pair these file names, which are relative paths with forward slashes."""
    folders = {name.rpartition("/")[0] for name in names}
    described = {folder: _describe_folder(folder) for folder in folders}
    files = [described[x.rpartition("/")[0]]._replace(name=x) for x in names if is_image(x)]
    images, masks = ([file for file in files if file.role == role] for role in (_IMAGE, _MASK))
    pairs, reasons = _pair(images, masks)
    subsets = {
        image: mask.subset if image.subset is None else image.subset for image, mask in pairs
    }
    is_split = len(set(subsets.values())) > 1  # Otherwise "test" is only a wrapper's name.
    labels = {
        image.name: ImageLabel(mask.name, (subsets[image] or TRAIN) if is_split else TRAIN)
        for image, mask in pairs
    }
    paired = {file.name for pair in pairs for file in pair}
    reasons |= {file.name: "in no folder of images or masks" for file in files if not file.role}
    skipped = [(name, reasons.get(name, "not an image")) for name in names if name not in paired]
    is_plain = all(any(file.is_plain for file in side) for side in (images, masks))
    # Beside other full folders, "images" and "labels" may well be classes.
    has_others = len(images) + len(masks) < 0.9 * len(files)
    return MaskPairs(FolderScan(labels, skipped), is_plain and not has_others)


def scan_mask_folders(names: Sequence[str]) -> FolderScan:
    """Return the scan of `pair_masks`, or raise a UserError if nothing can be trained on."""
    scan = pair_masks(names).scan
    if not scan.labels:
        examples = {reason: name for name, reason in reversed(scan.skipped) if is_image(name)}
        found = "".join(f" {display_name(name)} is {why}." for why, name in examples.items())
        raise UserError(
            "It needs a folder of images and one of masks, in which the files have the same "
            f"names, such as images/7.jpg and masks/7.png.{found}"
        )
    if all(label.subset != TRAIN for label in scan.labels.values()):
        raise UserError(NO_TRAIN_FOLDER)
    return scan


def _words(text: str) -> list[str]:
    """Split a name into lower-case words and numbers."""
    return re.findall(r"[^\W\d_]+|\d+", unicodedata.normalize("NFC", text).casefold())


def _folder_words(name: str) -> list[str]:
    """Split a folder's name, also within "PedMasks" and in a run of known words: "trainannot"."""
    words: list[str] = []
    for word in _words(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)):
        run = re.fullmatch(rf"({_KNOWN_WORDS})({_KNOWN_WORDS})", word)
        words += run.groups() if run else [word]
    return words


def _describe_folder(folder: str) -> _File:
    """Describe the files in a folder. The innermost name with a role, or a subset, decides it."""
    file = _File("", "", None, (), False)
    for part in folder.split("/"):
        words = _folder_words(part)
        rest = [word for word in words if not re.fullmatch(_KNOWN_WORDS, word)]
        subsets = [subset for subset, pattern in SUBSET_WORDS.items() if _has(words, pattern)]
        roles = [role for role, pattern in _ROLE_WORDS.items() if _has(words, pattern)]
        file = file._replace(subset=subsets[0] if subsets else file.subset)
        file = file._replace(place=(*file.place, *rest))
        if roles:
            is_plain = not rest and (roles[0] == _MASK or _has(words, _PLAIN_IMAGE_WORDS))
            file = file._replace(role=roles[0], is_plain=is_plain)
    # Beside "train_masks", the images may be in a folder that is only called "train".
    return file._replace(role=_IMAGE) if subsets and not file.role else file


def _has(words: Sequence[str], pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words)


def _stem(file: _File) -> str:
    return unicodedata.normalize("NFC", PurePosixPath(file.name).stem).casefold()


def _bare_stem(file: _File) -> tuple[str, ...]:
    """The stem without words such as "mask" or leading zeros: img_7 and 007_mask are alike."""
    return tuple(x.lstrip("0") for x in _words(_stem(file)) if not re.fullmatch(_FILE_AFFIXES, x))


def _pair(
    images: Sequence[_File], masks: Sequence[_File]
) -> tuple[list[tuple[_File, _File]], dict[str, str]]:
    """Return the pairs, and for the other files, why they are in none.

    Files are matched within corresponding folders. Only if that pairs none at all are folders
    ignored, so that one patient's stray image never gets another's stray mask.
    """
    scopes: list[Callable[[_File], Hashable]] = [lambda x: (x.subset, x.place), lambda x: x.subset]
    is_one_unsplit = any(all(file.subset is None for file in side) for side in (images, masks))
    if is_one_unsplit and any(file.is_plain for file in images):  # "train" alone may be a class.
        scopes.append(lambda _: None)
    reasons = {file.name: "an image without a mask" for file in images}
    reasons |= {file.name: "a mask without an image" for file in masks}
    for scope in scopes if images and masks else ():
        pairs, unpaired = [], [*images, *masks]
        for stem in (_stem, _bare_stem):
            groups = defaultdict(list)
            for file in unpaired:
                groups[scope(file), stem(file)].append(file)
            unpaired = []
            for group in groups.values():
                if [file.role for file in group] == [_IMAGE, _MASK]:
                    pairs.append((group[0], group[1]))
                    continue
                unpaired += group
                if group[0].role != group[-1].role:
                    reasons |= {
                        x.name: "one of several images or masks of that name" for x in group
                    }
        if pairs:
            return sorted(pairs, key=lambda pair: pair[0].name), reasons
    return [], reasons
