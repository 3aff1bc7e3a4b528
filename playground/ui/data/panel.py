"""The Data panel: what the network learns from, and its settings."""

from PySide6.QtWidgets import QHBoxLayout

from playground.data import Plane, Table
from playground.ui.data import words
from playground.ui.data.current import CurrentData
from playground.ui.data.intake import Intake
from playground.ui.data.notes import Notice, Remarks
from playground.ui.data.progress import ProgressLine
from playground.ui.data.samples import Samples
from playground.ui.editor import Editor
from playground.ui.labels import ElidedLabel, button
from playground.ui.output.points import PointsView
from playground.ui.panels.fields import Fields, SidePage
from playground.ui.showing import WhileShown
from playground.ui.theme import Theme


class DataPanel(SidePage):
    def __init__(self, editor: Editor, current: CurrentData, intake: Intake, theme: Theme) -> None:
        super().__init__("Data in use", theme)
        self._editor, self._current = editor, current
        self.title = ElidedLabel(role="heading")
        self.summary, self.credit, self.problem = Notice(), Notice("caption"), Notice("error")
        self._classes, self._hint = Notice("caption"), Notice("caption")
        self._fields = Fields(theme)
        self._fields.edited.connect(current.change)
        self._fields.refused.connect(current.refuse)
        self.progress = ProgressLine(current.jobs, cancel=True)
        self.points, self.remarks = PointsView(editor, theme), Remarks(theme)
        self.samples = Samples(theme)
        self._open = button("Open Data…", "Use a table, a text or arrays.", intake.open_file)
        self._locate = button("Locate Images…", "Say where they are now.", current.locate, "small")
        self._columns = button(
            "Edit Columns…", "Choose the target and the inputs.", intake.edit_columns, "small"
        )
        heading = QHBoxLayout()
        heading.addWidget(self.title, 1)
        heading.addWidget(self._open)
        self.column.addSpacing(theme.gap)
        self.column.addLayout(heading)
        for widget in (
            *(self.summary, self.credit, self._classes, self.problem, self._locate),
            *(self._fields, self.progress, self._columns, self.points, self.samples, self.remarks),
        ):
            self.column.addWidget(widget, 100 * (widget is self.points))
        self.column.addStretch(1)
        self.column.addWidget(self._hint)
        WhileShown(self, self._refresh, current.changed)

    def _refresh(self) -> None:
        source = self._editor.document.data
        data, is_plane = source.describe(), isinstance(source, Plane)
        self.title.setText(data.title)
        self.summary.say(words.summary(data))
        self.credit.say(data.credit)
        self._classes.say("" if is_plane else words.classes(data))
        self.problem.say(words.without_flags(self._current.problem))
        self._fields.show_record(self._current.source, self._locate)
        self._locate.setVisible(self._current.lost)
        self._columns.setVisible(isinstance(source, Table))
        self.points.setVisible(is_plane)
        self.samples.show_source(source)
        self.remarks.show_notes(source.remarks())
        hint = "To use other data, drop a table, a text or a folder of images on the window."
        self._hint.say("" if is_plane else hint)
