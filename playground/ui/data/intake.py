"""The ways in which new data arrives, and its way into the project."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTemporaryDir, Signal
from PySide6.QtWidgets import QApplication, QWidget

from playground.data import BUILT_IN, Source, standard
from playground.data.opening import TABLE, Request
from playground.data.readers.files import COMPRESSED
from playground.data.readers.formats import TABLE_SUFFIXES
from playground.data.readers.pictures import is_image
from playground.model.offers import Offer, Way, is_starter, offers
from playground.project import SUFFIX
from playground.ui import dialogs
from playground.ui.data.draft import Draft
from playground.ui.data.preview import PreviewDialog
from playground.ui.editor import Editor
from playground.ui.files import Files
from playground.ui.run import Run
from playground.ui.theme import Theme

_SUFFIXES = (*TABLE_SUFFIXES, *COMPRESSED, ".txt", ".npz")
_FILTER = f"Data ({' '.join('*' + each for each in _SUFFIXES)})"
_PASTED = "Pasted table"


class Intake(QObject):
    announced = Signal(str)
    image_offered = Signal(object)
    """One picture is nothing to train on, but it can be predicted."""

    def __init__(
        self, editor: Editor, run: Run, files: Files, window: QWidget, theme: Theme
    ) -> None:
        super().__init__(window)
        self._run = run
        self._editor, self._files, self._window, self._theme = editor, files, window, theme
        self._folder = Path.cwd()
        self._dialog: PreviewDialog | None = None
        self._scratch: QTemporaryDir | None = None

    def receive(self, paths: Sequence[Path]) -> None:
        path = paths[0]
        if len(paths) > 1:
            self.announced.emit(
                "Drop one thing at a time. For images, that is the folder that holds a folder "
                "for each class."
            )
        elif path.suffix.lower() == SUFFIX:
            self._files.open_path(path)
        elif is_image(path.name) and not path.is_dir():
            self.image_offered.emit(path)
        else:
            self._folder = path.parent
            self._read(path.name, Request(path))

    def open_file(self) -> None:
        dialogs.choose_file(self._window, "Open Data", self._folder, _FILTER, self._receive_one)

    def open_folder(self) -> None:
        dialogs.choose_source_folder(
            self._window, "Open Image Folder", self._folder, self._receive_one
        )

    def paste(self) -> None:
        clipboard = QApplication.clipboard()
        # On some platforms, an empty clipboard has no data at all.
        urls = data.urls() if (data := clipboard.mimeData()) else []
        if paths := [Path(x.toLocalFile()) for x in urls if x.isLocalFile()]:
            self.receive(paths)
        elif (text := clipboard.text()).strip():
            self._read_pasted(text)
        else:
            self.announced.emit("There is no table to paste. Copy some cells in a spreadsheet.")

    def download(self, name: str) -> None:
        self._preview(standard.SETS[name].title, keep=True).download(name)

    def choose(self, source: Source) -> None:
        """Built-in data. There is nothing to ask if the network fits it, or if there is none."""
        if not source.fits:
            best, *others = offers(self._editor.document, source, keep=True)
            if best.way is Way.UNCHANGED or not others:
                self._adopt(best)
                return
        self._preview(source.describe().title, keep=True).take(source)

    def edit_columns(self) -> None:
        source = self._editor.document.data
        self._preview(source.describe().title, keep=True).take(source)

    def cancel(self) -> None:
        if self._dialog:
            self._dialog.reject()

    def _receive_one(self, path: Path) -> None:
        self.receive([path])

    def _read_pasted(self, text: str) -> None:
        self.cancel()
        self._scratch = QTemporaryDir()
        path = Path(self._scratch.filePath(_PASTED))
        try:
            if not self._scratch.isValid():
                raise OSError(self._scratch.errorString())
            path.write_bytes(text.encode(errors="replace"))
        except OSError as error:
            dialogs.tell(self._window, "The table could not be pasted.", str(error))
        else:
            self._read(_PASTED, Request(path, form=TABLE))

    def _read(self, title: str, request: Request) -> None:
        known = self._editor.document.data if self._run.snapshot.step else None
        draft = self._preview(title, keep=(keep := self._is_own_network()), trained_on=known)
        draft.read(replace(request, like=known if keep else None, lenient=True))

    def _is_own_network(self) -> bool:
        return not (self._files.is_example or is_starter(self._editor.document))

    def _preview(self, title: str, *, keep: bool, trained_on: Source | None = None) -> Draft:
        def offer(source: Source) -> list[Offer]:
            return offers(self._editor.document, source, keep=keep)

        self.cancel()
        self._dialog = dialog = PreviewDialog(self._window, title, offer, self._theme)
        dialog.trained_on = trained_on
        dialog.chosen.connect(self._adopt)
        dialog.finished.connect(self._forget)
        dialog.open()
        return dialog.draft

    def _forget(self) -> None:
        self._dialog = None

    def _adopt(self, offer: Offer) -> None:
        if offer.way is Way.STARTER:
            # The preview stays until the question is answered, so that Cancel loses no choices.
            self._files.protect(partial(self._finish, offer, self._dialog))
        else:
            self._finish(offer, self._dialog)

    def _finish(self, offer: Offer, dialog: PreviewDialog | None) -> None:
        if dialog is not self._dialog:  # It was closed while the old project was being saved.
            return
        if dialog:
            dialog.accept()
            # When a question and the preview close together, a window manager may focus nothing.
            self._window.activateWindow()
        document = offer.document
        if offer.way is Way.STARTER:
            name = Path(document.data.describe().title).stem
            own = all(each.kind != document.data.kind for each in BUILT_IN.values())
            self._files.begin(document, name, unsaved=own)
            self.announced.emit("The starter network is ready. Press Train.")
        else:
            self._editor.commit(document)
