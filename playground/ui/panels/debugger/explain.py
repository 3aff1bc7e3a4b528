"""The Explain panel: the arithmetic behind the number that was last clicked."""

from collections.abc import Sequence
from functools import partial
from html import escape

from PySide6.QtCore import Qt, QTimer, QUrl, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QApplication, QTextBrowser, QWidget

from playground.api.project import Project
from playground.explain.chain import ChainRule
from playground.explain.derivation import Derivation, Equation, Explanation
from playground.explain.gradient_check import GradientCheck
from playground.explain.notation import to_latex
from playground.explain.subjects import ActivationSubject, ParameterSubject, Subject
from playground.model.document import NodePath
from playground.model.editing import silencing
from playground.training.weights import GRADIENT, WEIGHT
from playground.ui.panels.debugger.evidence import EvidenceView
from playground.ui.panels.debugger.explanation_html import ExplanationHtml
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import format_plain
from playground.ui.widgets.forms import TextField
from playground.ui.widgets.labels import ElidedLabel, LiveLabel, make_button, with_accessible_name
from playground.ui.widgets.layouts import hbox, vbox
from playground.worker.protocol import Cancelled, Failure

_PLACEHOLDER = "Click any activation, gradient, update or weight to see how it was computed."
_DEBOUNCE_MS = 250


class ExplainPanel(QWidget):
    """Shows how a clicked number was computed, with a link to each number that went into it.

    A number clicked in a view is explained again whenever the run pauses at another position.
    """

    height_wanted = Signal(int)
    """The height at which all of a chain rule would show."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__()
        self._context, self._run, theme = context, context.run, context.theme
        self.explanation: Explanation | None = None
        self.gradient_check: GradientCheck | None = None
        self.chain: ChainRule | None = None
        self.links: dict[str, Subject] = {}
        self._history: list[Subject] = []
        self._location = self._run.snapshot.location
        self.title, self.when = LiveLabel("title"), ElidedLabel(role="caption")
        self.back = make_button("Back", "Go back to the previous number.", self._go_back)
        small_button = partial(make_button, role="small")
        self.check = small_button("Check", "Compare it with a finite difference.", self._check)
        self.pin = small_button("Pin", "Plot this weight from now on.", self._pin)
        self.silence = small_button("Silence", "Set this neuron's output to 0.", self._silence)
        self.latex = small_button("Copy LaTeX", "Copy these equations, for amsmath.", self._copy)
        self.value = TextField("Set the weight", "Set to…")
        self.text = with_accessible_name(QTextBrowser(openLinks=False), "Explanation")
        self.evidence = EvidenceView(context)
        self._refresh_timer = QTimer(self, singleShot=True, interval=_DEBOUNCE_MS)
        # Growing at once would move the view away between the two clicks of a double click.
        self.grow_timer = QTimer(self, singleShot=True, interval=QApplication.doubleClickInterval())
        self._lay_out()
        self.text.anchorClicked.connect(self._open_link)
        self.value.entered.connect(self._set_weight)
        self._refresh_timer.timeout.connect(self._refresh)
        self.grow_timer.timeout.connect(self._ask_for_height)
        context.focus.explanation_requested.connect(self._explain)
        context.editor.loaded.connect(self._clear)
        context.editor.changed.connect(self._refresh_timer.start)
        self._run.updated.connect(self._on_frame)
        theme.changed.connect(self._show)
        self._clear()

    @property
    def _subject(self) -> Subject | None:
        return self.explanation.subject if self.explanation else None

    def _lay_out(self) -> None:
        theme = self._context.theme
        self.value.setProperty("role", "small")
        self.value.setFixedWidth(84)
        self.text.setProperty("role", "bare")
        self.text.setFont(theme.font(theme.compact))
        self.text.document().setDocumentMargin(0)
        actions = self.check, self.value, self.pin, self.silence, self.latex
        heading = hbox(self.back, self.title, (self.when, 1), *actions)
        body, margins = hbox((self.text, 1), self.evidence), (theme.margin, 0, theme.margin, 2)
        vbox(heading, (body, 1), parent=self, margins=margins, spacing=4)

    # Requesting explanations.

    def _explain(self, subject: Subject) -> None:
        if self._history[-1:] != [subject]:
            self._history.append(subject)
        self._run.request(
            Project.explain, subject, on_result=self._on_explained, on_failure=self._on_failure
        )

    def _open_link(self, url: QUrl) -> None:
        if subject := self.links.get(url.toString()):
            self._explain(subject)

    def _go_back(self) -> None:
        if len(self._history) > 1:
            self._history.pop()
            self._explain(self._history[-1])

    def _on_frame(self) -> None:
        location, before = self._run.snapshot.location, self._location
        self._location = location
        if location.run != before.run or location.span[1] < before.span[1]:
            # Subjects that were reached by links name positions in a run that is no longer shown.
            self._history = [subject for subject in self._history if subject.position is None]
            self.explanation = None
            self._show()
            self._refresh_timer.start()
        elif location.position != before.position:
            self._refresh_timer.start()

    def _refresh(self) -> None:
        if not self._history:
            self._clear()
        elif self.isVisible() and self._history[-1].position is None and not self._run.is_running:
            if self._run.is_up_to_date:
                self._explain(self._history[-1])
            else:
                self._refresh_timer.start()

    def showEvent(self, event: object) -> None:
        self._refresh_timer.start()
        self._show()

    def hideEvent(self, event: object) -> None:
        self._context.focus.set(highlight=None)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.chain and event.size().width() != event.oldSize().width():
            self._show()

    # The buttons.

    def _equations(self) -> Sequence[Equation]:
        own = self.explanation.derivation.equations if self.explanation else ()
        return [self.chain.equation] if self.chain else own

    def _copy(self) -> None:
        QApplication.clipboard().setText(to_latex(self._equations()))

    def _check(self) -> None:
        if subject := self._subject:
            self._run.request(Project.check_gradient, subject, on_result=self._on_checked)

    def _pin(self) -> None:
        if isinstance(subject := self._subject, ParameterSubject):
            self._context.focus.toggle_pin(subject.element)
            self._show()

    def _set_weight(self, text: str) -> None:
        if self.explanation and isinstance(subject := self._subject, ParameterSubject):
            name, shown = self.explanation.title, self.explanation.value or 0.0
            self._context.focus.type_weight(subject.element, name, shown, text)
            self._explain(ParameterSubject(subject.element))

    def _silence(self) -> None:
        if (unit := self._selected_unit()) is not None:
            self._context.editor.try_edit(lambda document: silencing.toggle(document, *unit))
            self._show()

    def _selected_unit(self) -> tuple[NodePath, int] | None:
        """The node path and unit index of the activation that is explained, if it is one."""
        if self.explanation and isinstance(subject := self.explanation.subject, ActivationSubject):
            unit = self.explanation.unit
            if unit is not None and subject.path in self._context.plan.nodes:
                return subject.path, unit
        return None

    # Showing results.

    def _on_explained(self, explanation: Explanation) -> None:
        if not self._history:
            return
        subject, before, self.explanation = explanation.subject, self.explanation, explanation
        is_same = subject == self._subject
        scroll_position = self.text.verticalScrollBar().value() if is_same else 0
        if not (is_same and before is not None and before.value == explanation.value):
            self.gradient_check = self.chain = None
        self._show()
        self.text.verticalScrollBar().setValue(scroll_position)
        if isinstance(subject, ParameterSubject) and subject.part in (WEIGHT, GRADIENT):
            self._run.request(Project.chain_rule, subject, on_result=self._on_chain_rule)

    def _on_chain_rule(self, chain: ChainRule | None) -> None:
        if chain and chain.subject == self._subject:
            scroll_position, self.chain = self.text.verticalScrollBar().value(), chain
            self._show()
            self.text.verticalScrollBar().setValue(scroll_position)
            self.grow_timer.start()

    def _ask_for_height(self) -> None:
        if self.chain:
            hidden = self.text.document().size().height() - self.text.viewport().height()
            self.height_wanted.emit(self.height() + round(hidden))

    def _on_checked(self, check: GradientCheck) -> None:
        if check.subject == self._subject:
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

    def _show_message(self, message: str) -> None:
        """Show a message as HTML: plain text would inherit the format of the last link."""
        self.links = {}
        self.text.setHtml(f"<div>{escape(message)}</div>")

    def _show(self) -> None:
        explanation, subject, unit = self.explanation, self._subject, self._selected_unit()
        chain = self.chain = self.chain if explanation else None
        self._context.focus.set(highlight=chain.highlight if chain and self.isVisible() else None)
        self.latex.setVisible(bool(self._equations()))
        part = subject.part if isinstance(subject, ParameterSubject) else None
        is_activation_gradient = isinstance(subject, ActivationSubject) and subject.gradient
        is_gradient = is_activation_gradient or part == GRADIENT
        self.back.setVisible(len(self._history) > 1)
        self.check.setVisible(bool(explanation and is_gradient and explanation.value is not None))
        self.pin.setVisible(part is not None)
        is_past = self._history and self._history[-1].position not in (
            None,
            self._location.position,
        )
        self.value.setVisible(part == WEIGHT and not is_past)
        self.silence.setVisible(unit is not None)
        self.evidence.show_derivation(explanation.derivation if explanation else Derivation())
        self.when.setText(explanation.when if explanation else "")
        if explanation is None:
            self.title.setText("")
            self._show_message(_PLACEHOLDER)
            return
        value = "" if explanation.value is None else f" = {format_plain(explanation.value, 7)}"
        metrics, middle = self.title.fontMetrics(), Qt.TextElideMode.ElideMiddle
        self.title.setText(metrics.elidedText(explanation.title, middle, 380) + value)
        if isinstance(subject, ParameterSubject):
            self.pin.setText("Unpin" if subject.element in self._context.focus.pins else "Pin")
        if unit:
            silenced = silencing.silenced_units(self._context.editor.document, unit[0])
            self.silence.setText("Unsilence" if unit[1] in silenced else "Silence")
        theme, bar = self._context.theme, self.text.verticalScrollBar()
        beside = 0 if self.evidence.isHidden() else self.evidence.width() + theme.gap
        width = self.width() - beside - 2 * theme.margin - bar.sizeHint().width()
        page = ExplanationHtml(explanation, self.gradient_check, chain, theme, width)
        self.links = page.links
        self.text.setHtml(page.html)
