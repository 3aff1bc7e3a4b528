"""From the arguments that name and describe data to a `Source`."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from playground.cli.report import print_notice, progress_bar
from playground.data import BUILT_IN, ArraySource, ImageSource, Source, TableSource
from playground.data.builtin import standard_sets
from playground.data.opening import DataPreview, OpenDataRequest, open_data, preview_table
from playground.data.preparation import CUSTOM, PreparedImages, prepared_like
from playground.data.readers.fields import GROUP, TARGET, UNUSED
from playground.data.readers.files import Progress
from playground.data.readers.grid import ReadOptions
from playground.data.tables.inference import match_name
from playground.errors import UserError


def read_options(args: Namespace) -> ReadOptions:
    values = {setting.name: getattr(args, setting.name) for setting in ReadOptions.settings()}
    if values["separator"] == r"\t":
        values["separator"] = "tab"
    return ReadOptions.from_values(values)


def data_path(name: str) -> Path | None:
    """The file or folder that a name stands for. None for data that is built in or downloaded."""
    return None if name in BUILT_IN or name in standard_sets.STANDARD_SETS else Path(name)


def has_column_choices(args: Namespace) -> bool:
    return any((args.target, args.ignore, args.group, args.task, args.split, args.missing))


def preview_data(
    name: str,
    args: Namespace,
    progress: Progress,
    like: Source | None = None,
    is_pretrained: bool = False,
) -> DataPreview:
    """Read data by its name or path. A file with a built-in set's name is reached as "./name".

    A network that `is_pretrained` can be given other classes, but needs its inputs as in `like`.
    """
    preview = _read(name, args, progress, like, is_pretrained)
    source = prepared_like(preview.source, like) if like and is_pretrained else preview.source
    return replace(preview, source=_with_preparation(source, args))


def image_settings(args: Namespace) -> dict[str, Any]:
    """The settings of `PreparedImages` that the flags give."""
    settings: dict[str, Any] = {
        x: getattr(args, x) for x in ("channels", "pixels") if getattr(args, x)
    }
    if args.image_size:
        settings["image_size"], settings["image_width"] = args.image_size
    if args.mean or args.std:
        if not (args.mean and args.std) or args.pixels:
            raise UserError("Give both --mean and --std, or else --pixels.")
        settings |= {"pixels": CUSTOM, "pixel_mean": args.mean, "pixel_std": args.std}
    return settings


def _with_preparation(source: Source, args: Namespace) -> Source:
    """Apply the flags that prepare images. A folder that they change is left to be fitted."""
    if not (settings := image_settings(args)):
        return source
    if not isinstance(source, PreparedImages):
        raise UserError(
            "--image-size, --channels, --pixels, --mean and --std are for folders of images and "
            f"the standard image sets, not for {source.describe().title}."
        )
    if (prepared := replace(source, **settings)) != source and isinstance(prepared, ImageSource):
        return replace(prepared, cache_key="")
    return prepared


def _read(
    name: str, args: Namespace, progress: Progress, like: Source | None, lenient: bool
) -> DataPreview:
    if name in BUILT_IN:
        if has_column_choices(args):
            raise UserError(f"{name} comes with the app. Choose its columns in the window.")
        source = BUILT_IN[name].fit(progress)
        return preview_table(source) if isinstance(source, TableSource) else DataPreview(source)
    path = data_path(name) or standard_sets.download(name, progress)
    missing = args.missing and tuple(value for value in args.missing if value != "none")
    if isinstance(like, TableSource | ArraySource) and args.task not in (None, like.task):
        like = None
    options, targets = read_options(args), tuple(args.target)
    request = OpenDataRequest(path, options, targets, args.form, missing, like, lenient)
    preview = open_data(request, progress)
    return replace(preview, source=_apply_choices(preview.source, args))


def _apply_choices(source: Source, args: Namespace) -> Source:
    if args.ignore or args.group or args.split:
        if not isinstance(source, TableSource):
            raise UserError("--ignore, --group and --split are for tables.")
        names, targets = [field.name for field in source.fields], source.fields_with_role(TARGET)
        choices = ((UNUSED, args.ignore), (GROUP, args.group))
        roles = {match_name(name, names): role for role, columns in choices for name in columns}
        if args.split and not args.group:  # The split replaces the project's groups.
            roles |= {field.name: UNUSED for field in source.fields_with_role(GROUP)}
        if grouped := [field.name for field in targets if roles.get(field.name) == GROUP]:
            raise UserError(f"{grouped[0]} is the target. To group by it, give another (--target).")
        fields = (replace(field, role=roles.get(field.name, field.role)) for field in source.fields)
        source = replace(source, fields=tuple(fields), split=args.split or source.split)
    if args.task is None:
        return source
    if not isinstance(source, TableSource | ArraySource):
        raise UserError("Only for a table or arrays can the task be chosen.")
    return replace(source, task=args.task)


def load_data(args: Namespace, like: Source | None, is_pretrained: bool = False) -> Source:
    """Read `--data` in the same way as the project's own data, `like`, and fit it for training."""
    with progress_bar() as progress:
        source = preview_data(args.data, args, progress, like, is_pretrained).source
        if not (isinstance(source, ImageSource) and source.cache_key):
            source = source.fit(progress)
    print_notice(*(remark for remark in source.remarks() if remark not in source.caveats()))
    return source


def prepare_again(source: Source, args: Namespace) -> Source:
    """Apply the flags that prepare images to a project's own data."""
    if (prepared := _with_preparation(source, args)) == source:
        return source
    with progress_bar() as progress:
        return prepared.fit(progress)


def refresh_data(source: Source) -> Source:
    """Read a project's folder of images again if it has changed. Other data stays as it is."""
    if not isinstance(source, ImageSource):
        return source
    with progress_bar() as progress:
        current = source.refresh(progress)
    if current.identity() != source.identity():
        notice = f"The images in {source.path} have changed, and were read again."
        print_notice(notice, *current.notes)
    return current
