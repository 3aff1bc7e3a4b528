"""The input for image networks: a drawing, or an image from a file."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QImageReader

from playground.model.planning.plan import Plan
from playground.training.records import Drawing, InputFile, Prediction
from playground.ui.panels.output.blackboard import BOARD_SIZE, Blackboard
from playground.ui.panels.output.drawn_mask import DrawnMask
from playground.ui.panels.output.sample_input import SampleInput
from playground.ui.panels.output.section import IMAGE_PATTERNS
from playground.ui.theme.schemes import Theme
from playground.ui.widgets import dialogs
from playground.ui.widgets.labels import Label, make_button
from playground.ui.widgets.layouts import STRETCH, add_items, hbox, vbox


class DrawingInput(SampleInput):
    """A blackboard, beside the network's prediction for what is on it."""

    def __init__(self, theme: Theme) -> None:
        super().__init__("Try a drawing", theme)
        self._shape: tuple[int, ...] = ()
        self._folder = Path.cwd()
        self.board, self.predicted_mask = Blackboard(theme), DrawnMask(theme)
        self.help = Label(role="caption", wrap=True)
        note = "This network reconstructs its input. Watch its last layer on the canvas."
        self.reconstruction_note = Label(note, "muted", wrap=True)
        choose = make_button("Choose Image…", "Predict an image from a file.", self._choose_image)
        self.add_beside_title(choose, make_button("Clear", "Wipe the board.", self.clear))
        beside = vbox(self.bars, self.predicted_mask, self.reconstruction_note, STRETCH)
        row = hbox(self.board, (beside, 1), spacing=theme.gap + 2)
        row.setAlignment(self.board, Qt.AlignmentFlag.AlignTop)
        add_items(self.column, row, self.help, self.notes)
        self.board.drawn.connect(self._query_drawing)

    def show_plan(self, plan: Plan) -> None:
        """Fit the board to the data. A drawing survives edits that keep the image size."""
        if (shape := plan.data.input_shape) != self._shape:
            self._shape = shape
            if takes_images(plan):
                self.board.set_image_size(*shape[1:])
            self.clear()

    def clear(self) -> None:
        self.board.clear()
        self.set_query(None)

    def open_image(self, path: Path) -> None:
        self._folder = path.parent
        self.board.show_picture(_preview(path, round(BOARD_SIZE * self.devicePixelRatioF())))
        self.set_query(None)  # The same file may have changed since its last prediction.
        self.set_query(InputFile(path))

    def show_prediction(self, plan: Plan, prediction: Prediction | None) -> None:
        super().show_prediction(plan, prediction)
        self.reconstruction_note.setVisible(plan.reconstructs)
        self.predicted_mask.setVisible(bool(plan.head and plan.head.has_masks))
        self.predicted_mask.classes = plan.head.classes if plan.head else ()
        if isinstance(self.query, InputFile):
            self.help.setText(f"{self.query.path.name}. The canvas shows how the network sees it.")
        else:
            self.help.setText("Draw large and in the middle; the right button erases.")

    def _query_drawing(self) -> None:
        ink = self.board.ink()
        self.set_query(Drawing(ink) if ink else None)

    def _choose_image(self) -> None:
        kinds = f"Images ({IMAGE_PATTERNS})"
        dialogs.choose_file(self.window(), "Choose an Image", self._folder, kinds, self.open_image)


def takes_images(plan: Plan) -> bool:
    return len(plan.data.input_shape) == 3 and plan.document.data.can_scale_images


def _preview(path: Path, size: int) -> QImage:
    """A scaled copy of an image, or a null one if Qt cannot read it: the worker reports why."""
    reader = QImageReader(str(path))
    reader.setAutoTransform(True)
    reader.setScaledSize(reader.size().scaled(size, size, Qt.AspectRatioMode.KeepAspectRatio))
    return reader.read()
