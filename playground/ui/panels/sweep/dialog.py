"""The dialog that starts a sweep of one or two settings."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QComboBox, QDialogButtonBox, QLineEdit, QWidget

from playground.api.project import Project
from playground.errors import UserError
from playground.experiments.sweeps.spec import SweepSpec, make_spec, suggest_values
from playground.model.named_settings import named_settings
from playground.schema import Setting
from playground.text import format_count
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.dialogs import DisposableDialog
from playground.ui.widgets.formatting import setting_tooltip, tooltip
from playground.ui.widgets.forms import ComboBox, setting_label
from playground.ui.widgets.labels import Label, with_accessible_name
from playground.ui.widgets.layouts import STRETCH, make_grid, vbox

_NO_SETTING = "no second setting"
_FIRST_SETTING = "optimizer.lr"
_SEEDS = Setting("seeds", int, 3, "Seeds", "How often each choice is trained.", (1, 100))
_STEPS = Setting(
    "steps", int, None, "Steps", "The batches that each trial trains on.", (0, 10**12),
    automatic="all epochs",
)  # fmt: skip
_RANDOM = Setting(
    "random", int, None, "Random choices",
    "Try only so many combinations. Values may then be a range, such as 0.001..0.1.", (1, 10**6),
    automatic="all",
)  # fmt: skip


class SweepDialog(DisposableDialog):
    """Asks for settings and their values, and says how many trials they make."""

    def __init__(self, parent: QWidget, context: ViewContext, name: str = "") -> None:
        super().__init__(parent, "Sweep", QSize(540, 0))
        self._context, theme = context, context.theme
        self._settings = named_settings(context.editor.document)
        self.names = ComboBox("Setting"), ComboBox("Second setting")
        self.values = [with_accessible_name(QLineEdit(), x) for x in ("Values", "Second values")]
        self.fields = {
            x: QLineEdit(placeholderText=x.automatic or "") for x in (_SEEDS, _STEPS, _RANDOM)
        }
        self.summary = Label(role="muted", wrap=True)
        self.summary.setMinimumHeight(3 * self.fontMetrics().height())
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.start = buttons.addButton("Start", QDialogButtonBox.ButtonRole.AcceptRole)
        grid = make_grid(column_gap=theme.gap, row_gap=4, stretches=[1, 1, 1])
        grid.addWidget(Label("Setting", "caption"), 0, 0)
        grid.addWidget(Label("Values, with commas between them", "caption"), 0, 1, 1, 2)
        for row, (names, values) in enumerate(zip(self.names, self.values, strict=True)):
            names.setSizeAdjustPolicy(
                QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
            )
            names.setMinimumContentsLength(22)
            names.setStyleSheet("combobox-popup: 0")  # A list that scrolls, however long it is.
            names.addItems([*([_NO_SETTING] if row else []), *self._settings])
            names.currentIndexChanged.connect(lambda _, row=row: self._suggest(row))
            grid.addWidget(names, 1 + row, 0)
            grid.addWidget(values, 1 + row, 1, 1, 2)
        for column, (setting, field) in enumerate(self.fields.items()):
            field.setAccessibleName(setting.label)
            field.setToolTip(tooltip(setting.help))
            field.setText(str(setting.default or ""))
            grid.addWidget(setting_label(setting), 3, column)
            grid.addWidget(field, 4, column)
        margins = (theme.margin,) * 4
        vbox(grid, self.summary, STRETCH, buttons, parent=self, margins=margins, spacing=theme.gap)
        self.names[0].setCurrentText(name or _FIRST_SETTING)
        for field in (*self.values, *self.fields.values()):
            field.textChanged.connect(self._check)
        buttons.accepted.connect(self._start)
        buttons.rejected.connect(self.reject)
        for row in range(len(self.names)):
            self._suggest(row)
        self.values[0].setFocus()

    def _suggest(self, row: int) -> None:
        named, values = self._settings.get(self.names[row].currentText()), self.values[row]
        values.setEnabled(named is not None)
        values.setText(suggest_values(named) if named else "")
        values.setToolTip(setting_tooltip(named.setting) if named else "")
        self._check()

    def _spec(self) -> SweepSpec:
        rows = [x for x in zip(self.names, self.values, strict=True) if x[1].isEnabled()]
        variations = {names.currentText(): values.text() for names, values in rows}
        if len(variations) < len(rows):
            raise UserError("Choose two different settings.")
        numbers = {x.name: x.parse(field.text()) for x, field in self.fields.items()}
        for setting in self.fields:
            setting.check(numbers[setting.name])
        return make_spec(self._context.editor.document, variations, **numbers)  # type: ignore[arg-type]

    def _check(self) -> None:
        try:
            spec = self._spec()
        except UserError as error:
            self._show_error(error)
            return
        choices, seeds = format_count(len(spec.choices), "choice"), format_count(spec.seeds, "seed")
        trials = format_count(len(spec.choices) * spec.seeds, "trial")
        text = f"{choices} × {seeds} = {trials}, each from step 0. The open run stays as it is."
        if self._context.run.snapshot.finished_trials:
            text += " The last sweep's results are replaced, apart from those of the same trials."
        self.summary.setText(text)
        self.summary.set_role("muted")
        self.start.setEnabled(True)

    def _show_error(self, error: UserError) -> None:
        self.summary.setText(str(error))
        self.summary.set_role("error")
        self.start.setEnabled(False)

    def _start(self) -> None:
        try:
            (spec := self._spec()).documents(self._context.editor.document)
        except UserError as error:
            self._show_error(error)
            return
        self._context.run.change(Project.start_sweep, spec)
        self.accept()
