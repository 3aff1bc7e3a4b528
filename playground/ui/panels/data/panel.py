"""The Data panel."""

from playground.app.editor import Editor
from playground.data import Plane, TableSource
from playground.ui.panels.data import descriptions
from playground.ui.panels.data.current import CurrentData
from playground.ui.panels.data.importer import DataImporter
from playground.ui.panels.data.notes import AutoHideLabel, RemarksSection
from playground.ui.panels.data.progress import ProgressLine
from playground.ui.panels.data.sample_preview import SamplePreviewWidget
from playground.ui.panels.output.points import PointsView
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.form_grid import FormGrid, SidePage
from playground.ui.widgets.labels import ElidedLabel, make_button
from playground.ui.widgets.layouts import add_items, hbox
from playground.ui.widgets.visibility import RefreshWhenVisible


class DataPanel(SidePage):
    """Shows the data in use: its summary, settings, samples and remarks."""

    def __init__(
        self, editor: Editor, current: CurrentData, importer: DataImporter, theme: Theme
    ) -> None:
        super().__init__("Data in use", theme)
        self._editor, self._current = editor, current
        self.title = ElidedLabel(role="heading")
        self.summary, self.credit = AutoHideLabel(), AutoHideLabel("caption")
        self.problem = AutoHideLabel("error")
        self._classes, self._hint = AutoHideLabel("caption"), AutoHideLabel("caption")
        self.extra_fields = AutoHideLabel("caption")
        self._fields = FormGrid(theme)
        self._fields.edited.connect(current.change)
        self._fields.refused.connect(current.report_error)
        self.progress = ProgressLine(current.jobs, cancel=True)
        self.points, self.remarks = PointsView(editor, theme), RemarksSection(theme)
        self.samples = SamplePreviewWidget(theme)
        open_button = make_button("Open Data…", "Use a table, text or arrays.", importer.open_file)
        self._locate = make_button(
            "Locate Images…", "Say where they are now.", current.locate, "small"
        )
        self._columns = make_button(
            "Edit Columns…", "Choose the target and the inputs.", importer.edit_columns, "small"
        )
        self.column.addSpacing(theme.gap)
        add_items(self.column, hbox((self.title, 1), open_button), self.summary, self.credit)
        add_items(self.column, self._classes, self.extra_fields)
        add_items(self.column, self.problem, self._locate, self._fields)
        add_items(self.column, self.progress, self._columns, (self.points, 100))
        add_items(self.column, self.samples, self.remarks)
        self.column.addStretch(1)
        self.column.addWidget(self._hint)
        RefreshWhenVisible(self, self._refresh, current.changed)

    def _refresh(self) -> None:
        source = self._editor.document.data
        data, is_plane = source.describe(), isinstance(source, Plane)
        self.title.setText(data.title)
        self.summary.set_text_or_hide(descriptions.format_summary(data))
        self.credit.set_text_or_hide(data.credit)
        self._classes.set_text_or_hide("" if is_plane else descriptions.format_classes(data))
        self.extra_fields.set_text_or_hide(descriptions.format_extra_fields(data))
        self.problem.set_text_or_hide(descriptions.strip_flags(self._current.problem))
        pending = self._current.source
        self._fields.show_record(pending, self._locate, pending.unused_settings())
        self._locate.setVisible(self._current.are_images_missing)
        self._columns.setVisible(isinstance(source, TableSource))
        self.points.setVisible(is_plane)
        self.samples.show_source(source)
        self.remarks.show_notes(source.remarks())
        hint = (
            "To use other data, drop a table, a text or a folder of images or texts on the window."
        )
        self._hint.set_text_or_hide("" if is_plane else hint)
