"""Bring new data into the project."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTemporaryDir, Signal
from PySide6.QtWidgets import QApplication, QWidget

from playground.app.controller import RunController
from playground.app.editor import Editor
from playground.app.files import FileController
from playground.app.import_form import MODEL_SUFFIXES
from playground.data import BUILT_IN, Source
from playground.data.builtin import standard_sets
from playground.data.opening import TABLE, OpenDataRequest
from playground.data.readers.files import COMPRESSED
from playground.data.readers.formats import TABLE_SUFFIXES
from playground.data.readers.image_files import is_image
from playground.lessons.format import SUFFIX as LESSON_SUFFIX
from playground.model.presets.offers import NetworkOffer, OfferKind, is_starter, make_offers
from playground.project import SUFFIX
from playground.ui.panels.data.draft import DataDraft
from playground.ui.panels.data.preview_dialog import PreviewDialog
from playground.ui.theme.schemes import Theme
from playground.ui.widgets import dialogs

_SUFFIXES = (*TABLE_SUFFIXES, *COMPRESSED, ".txt", ".npz")
_FILTER = f"Data ({' '.join('*' + suffix for suffix in _SUFFIXES)})"
_PASTED = "Pasted table"


class DataImporter(QObject):
    """Opens, pastes or downloads data, previews it, and applies the user's choice of network."""

    announced = Signal(str)
    image_received = Signal(object)
    """Emitted with the path of a single image, which can be predicted but not trained on."""
    model_received = Signal(object)
    """Emitted with the path of a Python or ONNX file that was dropped or pasted."""
    lesson_received = Signal(object)

    def __init__(
        self,
        editor: Editor,
        run: RunController,
        files: FileController,
        window: QWidget,
        theme: Theme,
    ) -> None:
        super().__init__(window)
        self._run = run
        self._editor, self._files, self._window, self._theme = editor, files, window, theme
        self._folder = Path.cwd()
        self._dialog: PreviewDialog | None = None
        self._scratch: QTemporaryDir | None = None

    def open_paths(self, paths: Sequence[Path], *, finds_models: bool = True) -> None:
        path = paths[0]
        if len(paths) > 1:
            hint = "For images or texts, that is the folder that holds a folder for each class."
            self.announced.emit(f"Drop one thing at a time. {hint}")
        elif path.suffix.lower() == SUFFIX:
            self._files.open_path(path)
        elif path.suffix.lower() == LESSON_SUFFIX:
            self.lesson_received.emit(path)
        elif is_image(path.name) and not path.is_dir():
            self.image_received.emit(path)
        elif self._run.is_opening:  # How the data is read depends on the project.
            self.announced.emit("A project is being opened. Drop the data again once it shows.")
        elif finds_models and path.suffix.lower() in MODEL_SUFFIXES and not path.is_dir():
            self.model_received.emit(path)
        else:
            self._folder = path.parent
            self._read(path.name, OpenDataRequest(path))

    def open_file(self) -> None:
        dialogs.choose_file(self._window, "Open Data", self._folder, _FILTER, self._open_path)

    def open_folder(self) -> None:
        dialogs.choose_existing_folder(self._window, "Open Folder", self._folder, self._open_path)

    def paste(self) -> None:
        clipboard = QApplication.clipboard()
        # On some platforms, an empty clipboard has no data at all.
        urls = data.urls() if (data := clipboard.mimeData()) else []
        if paths := [Path(url.toLocalFile()) for url in urls if url.isLocalFile()]:
            self.open_paths(paths)
        elif (text := clipboard.text()).strip():
            self._read_pasted(text)
        else:
            self.announced.emit("There is no table to paste. Copy some cells in a spreadsheet.")

    def download(self, name: str) -> None:
        self._open_dialog(standard_sets.STANDARD_SETS[name].title, keep=True).download(name)

    def choose(self, source: Source) -> None:
        """Use built-in data, without a preview if the network fits it or there is no network."""
        if not (source.needs_fitting or self._editor.is_pretrained):
            best, *others = make_offers(self._editor.document, source, keep=True)
            if best.kind is OfferKind.UNCHANGED or not others:
                self._apply_offer(best)
                return
        self._open_dialog(source.describe().title, keep=True).start_from(source)

    def edit_columns(self) -> None:
        source = self._editor.document.data
        self._open_dialog(source.describe().title, keep=True).start_from(source)

    def cancel(self) -> None:
        if self._dialog:
            self._dialog.reject()

    def _open_path(self, path: Path) -> None:
        self.open_paths([path], finds_models=False)  # Python source is also a text to train on.

    def _read_pasted(self, text: str) -> None:
        self.cancel()
        self._scratch = QTemporaryDir()
        path = Path(self._scratch.filePath(_PASTED))
        try:
            if not self._scratch.isValid():
                raise OSError(self._scratch.errorString())
            path.write_bytes(text.encode(errors="replace"))
        except OSError as error:
            dialogs.show_message(self._window, "The table could not be pasted.", str(error))
        else:
            self._read(_PASTED, OpenDataRequest(path, form=TABLE))

    def _read(self, title: str, request: OpenDataRequest) -> None:
        document, is_pretrained = self._editor.document, self._editor.is_pretrained
        trained_on = document.data if self._run.snapshot.step or is_pretrained else None
        # A network that the user built is worth keeping; an example or a starter is not.
        keep = is_pretrained or not (self._files.is_example or is_starter(document))
        draft = self._open_dialog(title, keep=keep, trained_on=trained_on)
        draft.read(replace(request, like=trained_on if keep else None, lenient=True))

    def _open_dialog(
        self, title: str, *, keep: bool, trained_on: Source | None = None
    ) -> DataDraft:
        def offer(source: Source) -> list[NetworkOffer]:
            return make_offers(
                editor.document, source, keep=keep, is_pretrained=editor.is_pretrained
            )

        editor = self._editor
        self.cancel()
        self._dialog = dialog = PreviewDialog(self._window, title, offer, self._theme)
        dialog.trained_on = trained_on
        dialog.pretrained_on = dialog.draft.input_like = (
            editor.document.data if editor.is_pretrained else None
        )
        dialog.chosen.connect(self._apply_offer)
        dialog.finished.connect(self._on_dialog_closed)
        dialog.open()
        return dialog.draft

    def _on_dialog_closed(self) -> None:
        self._dialog = None

    def _apply_offer(self, offer: NetworkOffer) -> None:
        if offer.kind is OfferKind.STARTER:
            # The preview stays until the question is answered, so that Cancel loses no choices.
            self._files.confirm_discard(partial(self._finish, offer, self._dialog))
        else:
            self._finish(offer, self._dialog)

    def _finish(self, offer: NetworkOffer, dialog: PreviewDialog | None) -> None:
        if dialog is not self._dialog:  # It was closed while the old project was being saved.
            return
        if dialog:
            dialog.accept()
            # When a question and the preview close together, a window manager may focus nothing.
            self._window.activateWindow()
        document = offer.document
        if offer.kind is OfferKind.STARTER:
            name = Path(document.data.describe().title).stem
            is_users_data = all(source.kind != document.data.kind for source in BUILT_IN.values())
            self._files.begin(document, name, unsaved=is_users_data)
            self.announced.emit("The starter network is ready. Press Train.")
        else:
            self._editor.commit(document)
