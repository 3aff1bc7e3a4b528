"""The Explain panel: the arithmetic behind the number that was last clicked."""

from html import escape

from PySide6.QtCore import Qt, QTimer, QUrl
from PySide6.QtWidgets import QHBoxLayout, QTextBrowser, QVBoxLayout, QWidget

from playground.api.project import Project
from playground.explain.derivation import Derivation, Explanation
from playground.explain.gradient_check import GradientCheck
from playground.explain.subjects import ActivationSubject, ParameterSubject, Subject
from playground.model.editing import silencing
from playground.training.weights import GRADIENT, WEIGHT
from playground.ui.panels.debugger.evidence import EvidenceView
from playground.ui.panels.debugger.explanation_html import ExplanationHtml
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import format_plain
from playground.ui.widgets.forms import TextField
from playground.ui.widgets.labels import ElidedLabel, LiveLabel, make_button, with_accessible_name
from playground.worker.protocol import Cancelled, Failure

_PLACEHOLDER = (
    "Click any activation, gradient, update or weight to see the arithmetic that made it."
)
_DEBOUNCE_MS = 250


class ExplainPanel(QWidget):
    """A number from a view is explained afresh whenever the run comes to rest elsewhere."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__()
        self._context, self._run, theme = context, context.run, context.theme
        self.explanation: Explanation | None = None
        self.gradient_check: GradientCheck | None = None
        self.links: dict[str, Subject] = {}
        self._history: list[Subject] = []
        self._position = self._run.snapshot.location
        self.title, self.when = LiveLabel("title"), ElidedLabel(role="caption")
        self.back = make_button("Back", "The number before.", self._go_back)
        self.check = make_button(
            "Check", "Compare it with a finite difference.", self._check, "small"
        )
        self.pin = make_button("Pin", "Plot this weight from now on.", self._pin, "small")
        self.silence = make_button(
            "Silence", "Set this neuron's output to 0.", self._silence, "small"
        )
        self.value = with_accessible_name(TextField(), "Set the weight")
        self.text, self.evidence = (
            with_accessible_name(QTextBrowser(openLinks=False), "Explanation"),
            EvidenceView(context),
        )
        self._refresh_timer = QTimer(self, singleShot=True, interval=_DEBOUNCE_MS)
        self._lay_out()
        self.text.anchorClicked.connect(self._open_link)
        self.value.entered.connect(self._set_weight)
        self._refresh_timer.timeout.connect(self._refresh)
        context.focus.explanation_requested.connect(self._explain)
        context.editor.loaded.connect(self._clear)
        context.editor.changed.connect(self._refresh_timer.start)
        self._run.updated.connect(self._on_frame)
        theme.changed.connect(self._show)
        self._clear()

    def _lay_out(self) -> None:
        theme = self._context.theme
        self.value.setPlaceholderText("Set to…")
        self.value.setProperty("role", "small")
        self.value.setFixedWidth(84)
        self.text.setProperty("role", "bare")
        self.text.setFont(theme.font(theme.compact))
        self.text.document().setDocumentMargin(0)
        heading, body = QHBoxLayout(), QHBoxLayout()
        for widget in (
            self.back,
            self.title,
            self.when,
            self.check,
            self.value,
            self.pin,
            self.silence,
        ):
            heading.addWidget(widget, widget is self.when)
        body.addWidget(self.text, 1)
        body.addWidget(self.evidence)
        column = QVBoxLayout(self)
        column.setContentsMargins(theme.margin, 0, theme.margin, 2)
        column.setSpacing(4)
        column.addLayout(heading)
        column.addLayout(body, 1)

    # Asking.

    def _explain(self, subject: Subject) -> None:
        if self._history[-1:] != [subject]:
            self._history.append(subject)
        self._run.request(
            Project.explain, subject, on_result=self._on_explained, on_failure=self._on_failure
        )

    def _open_link(self, address: QUrl) -> None:
        if subject := self.links.get(address.toString()):
            self._explain(subject)

    def _go_back(self) -> None:
        if len(self._history) > 1:
            self._history.pop()
            self._explain(self._history[-1])

    def _on_frame(self) -> None:
        place, before = self._run.snapshot.location, self._position
        self._position = place
        if place.run != before.run or place.span[1] < before.span[1]:
            # The moments of links belong to a run that is no longer shown.
            self._history = [each for each in self._history if each.position is None]
            self.explanation = None
            self._show()
            self._refresh_timer.start()
        elif place.position != before.position:
            self._refresh_timer.start()

    def _refresh(self) -> None:
        if not self._history:
            self._clear()
        elif self.isVisible() and self._history[-1].position is None and not self._run.is_running:
            self._explain(
                self._history[-1]
            ) if self._run.is_up_to_date else self._refresh_timer.start()

    def showEvent(self, event: object) -> None:
        self._refresh_timer.start()

    # Doing.

    def _check(self) -> None:
        if self.explanation:
            self._run.request(
                Project.check_gradient, self.explanation.subject, on_result=self._on_checked
            )

    def _pin(self) -> None:
        if self.explanation and isinstance(subject := self.explanation.subject, ParameterSubject):
            self._context.focus.toggle_pin(subject.element)
            self._show()

    def _set_weight(self, text: str) -> None:
        if self.explanation and isinstance(subject := self.explanation.subject, ParameterSubject):
            try:
                value = float(text.replace("−", "-"))
            except ValueError:
                self._context.editor.refused.emit(f"A weight must be a number, not {text!r:.40}.")
                return
            self._run.change(Project.set_weight, subject.element, value)
            self._explain(ParameterSubject(subject.element))

    def _silence(self) -> None:
        if (unit := self._unit()) is not None:
            self._context.editor.try_edit(lambda document: silencing.toggle(document, *unit))
            self._show()

    def _unit(self) -> tuple[tuple[int, ...], int] | None:
        found = self.explanation
        if found and isinstance(found.subject, ActivationSubject) and found.unit is not None:
            return (
                (found.subject.path, found.unit)
                if found.subject.path in self._context.plan.nodes
                else None
            )
        return None

    # Showing.

    def _on_explained(self, explanation: Explanation) -> None:
        if not self._history:
            return
        before, self.explanation = self.explanation, explanation
        is_same = before is not None and before.subject == explanation.subject
        scrolled = self.text.verticalScrollBar().value() if is_same else 0
        if not (before and is_same and before.value == explanation.value):
            self.gradient_check = None
        self._show()
        self.text.verticalScrollBar().setValue(scrolled)

    def _on_checked(self, check: GradientCheck) -> None:
        if self.explanation and check.subject == self.explanation.subject:
            self.gradient_check = check
            self._show()

    def _on_failure(self, failure: Failure) -> None:
        if not isinstance(failure, Cancelled):
            self.explanation = None
            self._show()
            self._show_message(failure.message)

    def _clear(self) -> None:
        self.explanation, self._history = None, []
        self._show()

    def _show_message(self, words: str) -> None:
        """Plain text would take on the format under the cursor, and so become the last link."""
        self.links = {}
        self.text.setHtml(f"<div>{escape(words)}</div>")

    def _show(self) -> None:
        found, unit = self.explanation, self._unit()
        subject = found.subject if found else None
        part = subject.part if isinstance(subject, ParameterSubject) else None
        is_gradient = (
            subject.gradient if isinstance(subject, ActivationSubject) else part == GRADIENT
        )
        self.back.setVisible(len(self._history) > 1)
        self.check.setVisible(bool(found and is_gradient and found.value is not None))
        self.pin.setVisible(part is not None)
        self.value.setVisible(part == WEIGHT)
        self.silence.setVisible(unit is not None)
        self.evidence.show_account(found.derivation if found else Derivation())
        self.when.setText(found.when if found else "")
        if found is None:
            self.title.setText("")
            self._show_message(_PLACEHOLDER)
            return
        value = "" if found.value is None else f" = {format_plain(found.value, 7)}"
        self.title.setText(
            self.title.fontMetrics().elidedText(found.title, Qt.TextElideMode.ElideMiddle, 380)
            + value
        )
        if isinstance(subject, ParameterSubject):
            self.pin.setText("Unpin" if subject.element in self._context.focus.pins else "Pin")
        if unit:
            silent = unit[1] in silencing.silenced_units(self._context.editor.document, unit[0])
            self.silence.setText("Unsilence" if silent else "Silence")
        sums = ExplanationHtml(found, self.gradient_check, self._context.theme)
        self.links = sums.links
        self.text.setHtml(sums.html)
