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
from playground.data.readers.fields import GROUP, INPUT, TARGET, UNUSED
from playground.data.readers.files import Progress
from playground.data.readers.grid import ReadOptions
from playground.data.split_source import FORECAST, REGRESSION
from playground.data.splitting import RANDOM
from playground.data.tables import edits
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
    columns = args.target, args.text, args.ignore, args.group
    return any((*columns, args.task, args.split, args.missing, _table_settings(args)))


def _table_settings(args: Namespace) -> dict[str, Any]:
    given = {name: getattr(args, name) for name in ("window", "horizon", "max_length")}
    return {name: value for name, value in given.items() if value is not None}


def _chosen_task(args: Namespace) -> str | None:
    is_forecast = args.window is not None or args.horizon is not None
    return args.task or (FORECAST if is_forecast else None)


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
    if isinstance(like, TableSource | ArraySource) and _chosen_task(args) not in (None, like.task):
        like = None
    options, targets = read_options(args), tuple(args.target)
    request = OpenDataRequest(path, options, targets, args.form, missing, like, lenient)
    preview = open_data(request, progress)
    return replace(preview, source=_apply_choices(preview, args))


def _apply_choices(preview: DataPreview, args: Namespace) -> Source:
    source, task = preview.source, _chosen_task(args)
    if isinstance(source, TableSource):
        return _with_task(_with_roles(source, preview, args), args)
    if args.ignore or args.group or args.split:
        raise UserError("--ignore, --group and --split are for tables.")
    if args.text or task == FORECAST or _table_settings(args):
        raise UserError("Forecasts, --text and --max-length are for tables.")
    if task is None:
        return source
    if not isinstance(source, ArraySource):
        raise UserError("Only for a table or arrays can the task be chosen.")
    return replace(source, task=task)


def _with_roles(source: TableSource, preview: DataPreview, args: Namespace) -> TableSource:
    if args.text:
        names = [field.name for field in source.fields]
        chosen = [names.index(match_name(name, names)) for name in args.text]
        if both := [names[i] for i in chosen if source.fields[i].role == TARGET]:
            raise UserError(f"{both[0]} is the target. To read it, give another (--target).")
        fields = (replace(f, role=UNUSED) if f.role == INPUT else f for f in source.fields)
        source = edits.with_texts(replace(source, fields=tuple(fields)), chosen)
    if args.ignore or args.group or args.split:
        names, targets = [field.name for field in source.fields], source.fields_with_role(TARGET)
        choices = ((UNUSED, args.ignore), (GROUP, args.group))
        roles = {match_name(name, names): role for role, columns in choices for name in columns}
        if args.split and not args.group:  # The split replaces the project's groups.
            roles |= {field.name: UNUSED for field in source.fields_with_role(GROUP)}
        if grouped := [field.name for field in targets if roles.get(field.name) == GROUP]:
            raise UserError(f"{grouped[0]} is the target. To group by it, give another (--target).")
        if source.has_texts and all(field.name in roles for field in source.inputs):
            usable = (p.name for p in preview.profiles if not p.unused_reason)
            roles = dict.fromkeys(set(usable) - {field.name for field in targets}, INPUT) | roles
        fields = (replace(field, role=roles.get(field.name, field.role)) for field in source.fields)
        source = replace(source, fields=tuple(fields), split=args.split or source.split)
    return source


def _with_task(source: TableSource, args: Namespace) -> TableSource:
    task, settings = _chosen_task(args), _table_settings(args)
    if args.split == RANDOM and task == FORECAST:
        raise UserError("A forecast is always split by time. Leave out --split.")
    if task is None and source.task == FORECAST and (args.split == RANDOM or args.group):
        task = REGRESSION
    source = replace(source, task=task or source.task, **settings)
    if idle := [name for name in settings if name in source.unused_settings()]:
        use = "texts" if idle[0] == "max_length" else "a forecast (--task forecast)"
        raise UserError(f"--{idle[0].replace('_', '-')} is only for {use}.")
    return source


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
