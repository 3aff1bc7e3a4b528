"""The controls for how a file is read. Each shows what was detected until it is overridden."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from playground.data import TableSource, TextSource
from playground.data.opening import FORMS, IMAGES, TABLE, TEXT, DataPreview, OpenDataRequest
from playground.data.readers.grid import ReadOptions
from playground.data.readers.workbooks import WORKBOOK_SUFFIXES
from playground.errors import UserError
from playground.schema import Value
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import tooltip
from playground.ui.widgets.forms import ComboBox, TextField
from playground.ui.widgets.labels import Label, ignore_width_hint, separator
from playground.ui.widgets.layouts import make_grid

_FORM, _DETECT = "form", "detect"
_SETTINGS = {setting.name: setting for setting in ReadOptions.settings()}
_MARKS = {"point": ".", "comma": ","}
"""The decimal marks by name, because a lone point or comma is too small to read."""
_SUGGESTIONS = {
    _FORM: FORMS,
    "sheet": (),
    "encoding": ("utf-8", "utf-16", "cp1252", "cp1250", "cp1251", "mac-roman", "shift-jis", "gbk"),
    "separator": ("comma", "semicolon", "tab", "spaces", "bar"),
    "decimal": tuple(_MARKS),
    "header": ("0", "1", "2", "3"),
}


class _OptionBox(ComboBox):
    """An editable combo box that suggests the usual values, and shows the detected one."""

    entered = Signal(str)

    def __init__(self, label: str, help: str) -> None:
        super().__init__(label)
        self.caption, self._field = Label(label, "caption"), TextField()
        self._shown: object = None
        self._field.setStyleSheet("padding: 0; border: none;")  # The box has both already.
        self.setLineEdit(self._field)
        self.setCompleter(None)  # type: ignore[arg-type]
        self.setInsertPolicy(ComboBox.InsertPolicy.NoInsert)
        ignore_width_hint(self)
        self.setToolTip(tooltip(help))
        self._field.entered.connect(self.entered)
        self.activated.connect(self._field.finish)

    def show_value(self, given: Value, detected: Value, suggestions: Sequence[str]) -> None:
        # A job that finishes must not overwrite text that is being typed.
        if self._shown != (shown := (given, detected, suggestions)):
            self._shown = shown
            self.clear()
            self.addItems([_DETECT, *suggestions])
            self._field.show_text("" if given is None else str(given))
            placeholder = _DETECT if detected is None else f"{detected}  (detected)"
            self._field.setPlaceholderText(placeholder)


class ReadOptionsForm(QWidget):
    """The form for the options that apply to the file being read."""

    edited = Signal(object)
    """Emitted with the changed `OpenDataRequest`."""
    refused = Signal(str)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._request: OpenDataRequest | None = None
        self._names: list[str] = []
        self._sheets: Sequence[str] = ()
        self._boxes = {
            _FORM: _OptionBox("Read as", "Columns, a text to continue, or rows of pixels.")
        }
        for name in list(_SUGGESTIONS)[1:]:
            self._boxes[name] = _OptionBox(_SETTINGS[name].label, _SETTINGS[name].help)
        self._grid = make_grid(
            self, margins=(0, theme.gap, 0, 0), column_gap=theme.gap, row_gap=4, stretches=[1, 1]
        )
        self._grid.addWidget(separator(), 0, 0, 1, 2)
        self._grid.addWidget(Label("Reading", "title"), 1, 0, 1, 2)
        for name, box in self._boxes.items():
            box.entered.connect(partial(self._enter, name))
            for widget in (box.caption, box):
                widget.setParent(self)

    def show_request(self, request: OpenDataRequest | None, preview: DataPreview | None) -> None:
        """Show a request. `preview` is None if the file has not been read, or cannot be."""
        self._request = request
        # Keep the sheet names, so that the user can leave a sheet that cannot be read.
        self._sheets = preview.sheets if preview else self._sheets
        names = _relevant_options(request, preview) if request else []
        self.setVisible(bool(names))
        if names != self._names:
            self._lay_out(names)
        if request is None:
            return
        given = {_FORM: request.form, **request.options.values()}
        detected = _detected_options(preview)
        for values in (given, detected):
            values["decimal"] = {".": "point", ",": "comma"}.get(str(values.get("decimal")))
        for name in names:
            suggestions = self._sheets if name == "sheet" else _SUGGESTIONS[name]
            self._boxes[name].show_value(given[name], detected.get(name), suggestions)

    def _lay_out(self, names: list[str]) -> None:
        self._names = names
        for name, box in self._boxes.items():
            for line, widget in enumerate((box.caption, box), 2):
                self._grid.removeWidget(widget)
                if name in names:
                    row, column = divmod(names.index(name), 2)
                    self._grid.addWidget(widget, 2 * row + line, column)
                widget.setVisible(name in names)

    def _enter(self, name: str, text: str) -> None:
        assert self._request
        if text == _DETECT:
            text = ""
        elif name == "decimal":
            text = _MARKS.get(text, text)
        try:
            if name != _FORM:
                # Parsing would trim the trailing spaces that many sheet names have.
                listed = name == "sheet" and text in self._sheets
                value: Any = text if listed else _SETTINGS[name].parse(text)
                options = replace(self._request.options, **{name: value})
                request = replace(self._request, options=options)
            elif text in ("", *FORMS):
                request = replace(self._request, form=text or None)
            else:
                raise UserError(f"A file can be read as {TABLE}, {TEXT} or {IMAGES}.")
        except UserError as error:
            self.refused.emit(str(error))
        else:
            if request != self._request:
                self.edited.emit(request)


def _relevant_options(request: OpenDataRequest, preview: DataPreview | None) -> list[str]:
    suffix, detected = request.path.suffix.lower(), _detected_options(preview)
    if suffix in WORKBOOK_SUFFIXES:
        return ["sheet", "decimal", "header"]
    if suffix in (".parquet", ".pq"):
        return [_FORM, "decimal"]
    if suffix in (".json", ".jsonl", ".ndjson", ".arff"):
        return [_FORM, "encoding", "decimal"]
    # A folder that cannot be read may hold texts in another encoding.
    is_folder = request.path.is_dir() or (suffix == ".zip" and not detected.get("separator"))
    if is_folder and (detected.get(_FORM) == TABLE or (request.path.is_dir() and not preview)):
        return ["encoding"]
    if suffix == ".npz" or not request.path.is_file() or (preview and not detected):
        return []
    if (request.form or detected.get(_FORM)) == TEXT:
        return [_FORM, "encoding"]
    return [_FORM, "encoding", "separator", "decimal", "header"]


def _detected_options(preview: DataPreview | None) -> dict[str, Value]:
    match preview and preview.source:
        case TableSource(options=options, image_shape=shape):
            return {_FORM: IMAGES if shape else TABLE, **options.values()}
        case TextSource():
            return {_FORM: TEXT}
    return {}
