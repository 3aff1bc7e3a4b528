"""Try a network for images on a drawing, or on an image from a file."""

from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QImage, QImageReader
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout

from playground.model.planning.plan import Plan
from playground.training.records import Drawing, InputFile, Prediction
from playground.ui.panels.output.blackboard import BOARD_SIZE, Blackboard
from playground.ui.panels.output.sample_input import SampleInput, reconstructs
from playground.ui.panels.output.section import IMAGE_PATTERNS
from playground.ui.theme.schemes import Theme
from playground.ui.widgets import dialogs
from playground.ui.widgets.labels import Label, make_button

_HELP = "Draw large and in the middle; the right button erases."


class DrawingInput(SampleInput):
    def __init__(self, theme: Theme) -> None:
        super().__init__("Try a drawing", theme)
        self._shape: tuple[int, ...] = ()
        self._folder = Path.cwd()
        self.board = Blackboard(theme)
        self.help = Label(role="caption", wrap=True)
        self.reconstruction_note = Label(
            "This network rebuilds its input. Watch its last layer on the canvas.",
            "muted",
            wrap=True,
        )
        self.add_beside_title(
            make_button("Choose Image…", "Predict an image from a file.", self._choose),
            make_button("Clear", "Wipe the board.", self.clear),
        )
        beside = QVBoxLayout()
        beside.addWidget(self.bars)
        beside.addWidget(self.reconstruction_note)
        beside.addStretch()
        row = QHBoxLayout()
        row.setSpacing(theme.gap + 2)
        row.addWidget(self.board, alignment=Qt.AlignmentFlag.AlignTop)
        row.addLayout(beside, 1)
        self.column.addLayout(row)
        self.column.addWidget(self.help)
        self.column.addWidget(self.notes)
        self.board.drawn.connect(self._query_drawing)

    def show_plan(self, plan: Plan) -> None:
        """A drawing stays through edits, as long as the images keep their size."""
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
        self.set_query(None)  # The same file may have changed since it was last asked about.
        self.set_query(InputFile(path))

    def show_prediction(self, plan: Plan, answer: Prediction | None) -> None:
        super().show_prediction(plan, answer)
        self.reconstruction_note.setVisible(reconstructs(plan))
        if isinstance(self.query, InputFile):
            self.help.setText(f"{self.query.path.name}. The canvas shows how the network sees it.")
        else:
            self.help.setText(_HELP)

    def _query_drawing(self) -> None:
        ink = self.board.ink()
        self.set_query(Drawing(ink) if ink else None)

    def _choose(self) -> None:
        kinds = f"Images ({IMAGE_PATTERNS})"
        dialogs.choose_file(self.window(), "Choose an Image", self._folder, kinds, self.open_image)


def takes_images(plan: Plan) -> bool:
    return len(plan.data.input_shape) == 3


def _preview(path: Path, side: int) -> QImage:
    """Null if Qt cannot read it. The worker reads it for itself, and says what is wrong."""
    reader = QImageReader(str(path))
    reader.setAutoTransform(True)
    reader.setScaledSize(
        reader.size().scaled(QSize(side, side), Qt.AspectRatioMode.KeepAspectRatio)
    )
    return reader.read()
