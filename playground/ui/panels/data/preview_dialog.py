"""The dialog that shows data before it is used, and takes the user's choices about it."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QRect, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QComboBox,
    QDialogButtonBox,
    QLineEdit,
    QWidget,
)

from playground.data import Source, TableSource
from playground.model.presets.offers import NetworkOffer, OfferKind
from playground.text import format_count
from playground.ui.panels.data import descriptions
from playground.ui.panels.data.columns_editor import ColumnsEditor
from playground.ui.panels.data.draft import DataDraft
from playground.ui.panels.data.network_choice import NetworkChoice
from playground.ui.panels.data.notes import AutoHideLabel, RemarksSection
from playground.ui.panels.data.progress import ProgressLine
from playground.ui.panels.data.read_options import ReadOptionsForm
from playground.ui.panels.data.sample_preview import SamplePreviewWidget
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.dialogs import DisposableDialog
from playground.ui.widgets.form_grid import PANEL_WIDTH, FormGrid, SidePage
from playground.ui.widgets.forms import finish_typing
from playground.ui.widgets.labels import ElidedLabel, Label, separator
from playground.ui.widgets.layouts import STRETCH, add_items, hbox, vbox

_WIDE, _NARROW = QSize(1240, 720), QSize(620, 540)


class PreviewDialog(DisposableDialog):
    """Shows a `DataDraft`. It stays open after `chosen`, until its owner has applied the data."""

    chosen = Signal(object)
    """Emitted with the chosen offer."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        offers: Callable[[Source], list[NetworkOffer]],
        theme: Theme,
    ) -> None:
        super().__init__(parent, "Data")
        self.draft, self._offers, self._window = DataDraft(self), offers, parent
        self.trained_on: Source | None = None
        """The data that the weights were trained on, whose columns and classes they need."""
        self.pretrained_on: Source | None = None
        """The data of a pretrained network, whose form of input it needs."""
        self._shown: Source | None = None
        self._use_requested = False
        """Whether Use was pressed before the data was ready."""
        self._heading = ElidedLabel(title, "heading")
        self.summary, self.problem = ElidedLabel(role="muted"), AutoHideLabel("error")
        self.columns, self._fields = ColumnsEditor(theme), FormGrid(theme)
        self._predict, self._classes = Label("Predict", "caption"), AutoHideLabel("caption")
        self.extra_fields = AutoHideLabel("caption")
        self._reading, self.remarks = ReadOptionsForm(theme), RemarksSection(theme)
        self.network, self.progress = NetworkChoice(theme), ProgressLine(self.draft.jobs)
        self.samples = SamplePreviewWidget(theme)
        self._side = SidePage("Data settings", theme)
        self._buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.use = self._buttons.addButton("Use This Data", QDialogButtonBox.ButtonRole.AcceptRole)
        self._lay_out(theme)
        self._connect_signals()
        self.use.setDefault(True)
        self._show_columns(False)
        # Use starts disabled, so Qt would give the focus, and with it Enter, to Cancel or a field.
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setFocus()

    def _lay_out(self, theme: Theme) -> None:
        side, inset = self._side.column, (theme.margin, 0, theme.margin, 0)
        add_items(side, self._predict, self.columns.target, self._fields, self._classes)
        add_items(side, self.extra_fields, self.samples, self._reading, self.remarks, STRETCH)
        head = vbox(self._heading, self.summary, self.problem, margins=inset)
        body = hbox((self.columns, 1), self._side)
        last_row = hbox((self.progress, 1), STRETCH)
        last_row.addWidget(self._buttons, 0, Qt.AlignmentFlag.AlignRight)
        foot = vbox(self.network, last_row, margins=inset)
        margins = 0, theme.margin, 0, theme.margin
        vbox(head, (body, 1), separator(), foot, parent=self, margins=margins, spacing=theme.gap)

    def _connect_signals(self) -> None:
        self.draft.changed.connect(self._refresh)
        self.network.picked.connect(self._refresh)
        self._reading.edited.connect(self.draft.read)
        for editor in (self.columns, self._fields):
            editor.edited.connect(self.draft.edit)
        for form in (self._reading, self._fields):
            form.refused.connect(self.problem.set_text_or_hide)
        self._buttons.accepted.connect(self._use)
        self._buttons.rejected.connect(self.reject)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # Enter in a field finishes that field, and should not close the dialog as well.
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if not (is_enter and isinstance(self.focusWidget(), QLineEdit | QComboBox)):
            super().keyPressEvent(event)

    def done(self, result: int) -> None:
        # Closing finishes the typing in a field, which would start another job.
        for editor in (self.columns, self._fields, self._reading):
            editor.blockSignals(True)
        self.draft.jobs.cancel()
        super().done(result)

    def _use(self) -> None:
        finish_typing()
        self._use_requested = True
        self._refresh()

    def _refresh(self) -> None:
        draft = self.draft
        source, preview = draft.source, draft.preview if draft.is_readable else None
        self.problem.set_text_or_hide(descriptions.strip_flags(draft.problem))
        self._reading.show_request(draft.request, preview)
        for widget in (self.columns, self.columns.target, self._fields):
            widget.setEnabled(source is not None)
        if preview:
            self._show_columns(bool(preview.profiles))
            if isinstance(source, TableSource) and preview.profiles:
                self.columns.show_table(source, preview)
        if source and source != self._shown:
            self._shown = source
            self._fields.show_record(source, self.columns.target, source.unused_settings())
        self._update_summary()
        self.use.setEnabled(source is not None and not draft.problem)
        self.network.setEnabled(self.use.isEnabled())
        if draft.ready:
            self.network.show_offers(self._offers(draft.ready))
            self._read_for_network()
        if not draft.jobs.is_busy:
            requested, self._use_requested = self._use_requested, False
            if requested and draft.ready:
                offer = self.network.chosen
                self.chosen.emit(offer.frozen() if self.network.freeze.isChecked() else offer)

    def _read_for_network(self) -> None:
        """Reread the file: to match the old data if the network is kept, and otherwise afresh."""
        request, keeps = self.draft.request, self.network.chosen.kind is not OfferKind.STARTER
        like, input_like = (self.trained_on, self.pretrained_on) if keeps else (None, None)
        if request and request.like is not like and type(self.draft.ready) is type(self.trained_on):
            self.network.lock_choice()
            self.draft.input_like = input_like
            self.draft.read(replace(request, like=like))
        elif self.draft.input_like is not input_like:
            self.network.lock_choice()
            self.draft.prepare_like(input_like)

    def _update_summary(self) -> None:
        """Update the summary. It keeps its old text while a job runs, to avoid flicker."""
        draft = self.draft
        if draft.jobs.is_busy and self.summary.text():
            return
        parts, source = [], draft.ready or draft.source
        if draft.source and draft.preview and (profiles := draft.preview.profiles):
            size = format_count(draft.preview.rows, "row"), format_count(len(profiles), "column")
            parts.append(" of ".join(size))
        if data := draft.ready.describe() if draft.ready else None:
            parts.append(descriptions.format_summary(data))
        self.summary.setText(" · ".join(parts))
        self._classes.set_text_or_hide(descriptions.format_classes(data) if data else "")
        self.extra_fields.set_text_or_hide(descriptions.format_extra_fields(data) if data else "")
        self.samples.show_source(draft.ready)
        self.remarks.show_notes(source.remarks() if source else ())

    def _show_columns(self, shown: bool) -> None:
        if self.isVisible() and shown == self.columns.isVisible():
            return
        for widget in (self.columns, self.columns.target, self._predict):
            widget.setVisible(shown)
        self._side.setMaximumWidth(PANEL_WIDTH if shown else self.maximumWidth())
        # Keep the dialog and its title bar within the main window.
        bounds = self._window.geometry()
        size = (_WIDE if shown else _NARROW).boundedTo(bounds.size() * 0.94)
        rect = QRect(bounds.topLeft(), size)
        rect.moveCenter(bounds.center())
        self.setGeometry(rect)
        if shown:
            self.columns.table.setFocus()
