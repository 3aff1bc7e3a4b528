"""The Explain panel: the arithmetic behind the number that was last clicked."""

from html import escape

from PySide6.QtCore import Qt, QTimer, QUrl
from PySide6.QtWidgets import QHBoxLayout, QTextBrowser, QVBoxLayout, QWidget

from playground.api.project import Project
from playground.explain.checking import Check
from playground.explain.subjects import Activation, Subject, Weight
from playground.explain.workings import Account, Explanation
from playground.model import silencing
from playground.training.weights import GRADIENT, WEIGHT
from playground.ui.context import Context
from playground.ui.debugger.evidence import Evidence
from playground.ui.debugger.sums import Sums
from playground.ui.forms import TextField
from playground.ui.labels import ElidedLabel, Ticker, button, named
from playground.ui.text import plain
from playground.worker.protocol import Cancelled, Failure

_INVITATION = "Click any activation, gradient, update or weight to see the arithmetic that made it."
_SETTLING_MS = 250


class ExplainPanel(QWidget):
    """A number from a view is explained afresh whenever the run comes to rest elsewhere."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._run, theme = context, context.run, context.theme
        self.explanation: Explanation | None = None
        self.checked: Check | None = None
        self.links: dict[str, Subject] = {}
        self._trail: list[Subject] = []
        self._place = self._run.snapshot.place
        self.title, self.when = Ticker("title"), ElidedLabel(role="caption")
        self.back = button("Back", "The number before.", self._go_back)
        self.check = button("Check", "Compare it with a finite difference.", self._check, "small")
        self.pin = button("Pin", "Plot this weight from now on.", self._pin, "small")
        self.silence = button("Silence", "Set this neuron's output to 0.", self._silence, "small")
        self.value = named(TextField(), "Set the weight")
        self.text, self.evidence = (
            named(QTextBrowser(openLinks=False), "Explanation"),
            Evidence(context),
        )
        self._again = QTimer(self, singleShot=True, interval=_SETTLING_MS)
        self._lay_out()
        self.text.anchorClicked.connect(self._follow)
        self.value.entered.connect(self._set_weight)
        self._again.timeout.connect(self._ask_again)
        context.focus.asked.connect(self._visit)
        context.editor.loaded.connect(self._forget)
        context.editor.changed.connect(self._again.start)
        self._run.updated.connect(self._on_frame)
        theme.changed.connect(self._show)
        self._forget()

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

    def _visit(self, subject: Subject) -> None:
        if self._trail[-1:] != [subject]:
            self._trail.append(subject)
        self._run.request(
            Project.explain, subject, on_result=self._on_explained, on_failure=self._on_failure
        )

    def _follow(self, address: QUrl) -> None:
        if subject := self.links.get(address.toString()):
            self._visit(subject)

    def _go_back(self) -> None:
        if len(self._trail) > 1:
            self._trail.pop()
            self._visit(self._trail[-1])

    def _on_frame(self) -> None:
        place, before = self._run.snapshot.place, self._place
        self._place = place
        if place.run != before.run or place.span[1] < before.span[1]:
            # The moments of links belong to a run that is no longer shown.
            self._trail = [each for each in self._trail if each.moment is None]
            self.explanation = None
            self._show()
            self._again.start()
        elif place.moment != before.moment:
            self._again.start()

    def _ask_again(self) -> None:
        if not self._trail:
            self._forget()
        elif self.isVisible() and self._trail[-1].moment is None and not self._run.running:
            self._visit(self._trail[-1]) if self._run.is_up_to_date else self._again.start()

    def showEvent(self, event: object) -> None:
        self._again.start()

    # Doing.

    def _check(self) -> None:
        if self.explanation:
            self._run.request(
                Project.check_gradient, self.explanation.subject, on_result=self._on_checked
            )

    def _pin(self) -> None:
        if self.explanation and isinstance(subject := self.explanation.subject, Weight):
            self._context.focus.toggle_pin(subject.element)
            self._show()

    def _set_weight(self, text: str) -> None:
        if self.explanation and isinstance(subject := self.explanation.subject, Weight):
            try:
                value = float(text.replace("−", "-"))
            except ValueError:
                self._context.editor.refused.emit(f"A weight must be a number, not {text!r:.40}.")
                return
            self._run.change(Project.set_weight, subject.element, value)
            self._visit(Weight(subject.element))

    def _silence(self) -> None:
        if (unit := self._unit()) is not None:
            self._context.editor.attempt(lambda document: silencing.toggle(document, *unit))
            self._show()

    def _unit(self) -> tuple[tuple[int, ...], int] | None:
        found = self.explanation
        if found and isinstance(found.subject, Activation) and found.unit is not None:
            return (
                (found.subject.path, found.unit)
                if found.subject.path in self._context.plan.steps
                else None
            )
        return None

    # Showing.

    def _on_explained(self, explanation: Explanation) -> None:
        if not self._trail:
            return
        before, self.explanation = self.explanation, explanation
        is_same = before is not None and before.subject == explanation.subject
        scrolled = self.text.verticalScrollBar().value() if is_same else 0
        if not (before and is_same and before.value == explanation.value):
            self.checked = None
        self._show()
        self.text.verticalScrollBar().setValue(scrolled)

    def _on_checked(self, check: Check) -> None:
        if self.explanation and check.subject == self.explanation.subject:
            self.checked = check
            self._show()

    def _on_failure(self, failure: Failure) -> None:
        if not isinstance(failure, Cancelled):
            self.explanation = None
            self._show()
            self._say(failure.message)

    def _forget(self) -> None:
        self.explanation, self._trail = None, []
        self._show()

    def _say(self, words: str) -> None:
        """Plain text would take on the format under the cursor, and so become the last link."""
        self.links = {}
        self.text.setHtml(f"<div>{escape(words)}</div>")

    def _show(self) -> None:
        found, unit = self.explanation, self._unit()
        subject = found.subject if found else None
        part = subject.part if isinstance(subject, Weight) else None
        is_gradient = subject.gradient if isinstance(subject, Activation) else part == GRADIENT
        self.back.setVisible(len(self._trail) > 1)
        self.check.setVisible(bool(found and is_gradient and found.value is not None))
        self.pin.setVisible(part is not None)
        self.value.setVisible(part == WEIGHT)
        self.silence.setVisible(unit is not None)
        self.evidence.show_account(found.account if found else Account())
        self.when.setText(found.when if found else "")
        if found is None:
            self.title.setText("")
            self._say(_INVITATION)
            return
        value = "" if found.value is None else f" = {plain(found.value, 7)}"
        self.title.setText(
            self.title.fontMetrics().elidedText(found.title, Qt.TextElideMode.ElideMiddle, 380)
            + value
        )
        if isinstance(subject, Weight):
            self.pin.setText("Unpin" if subject.element in self._context.focus.pins else "Pin")
        if unit:
            silent = unit[1] in silencing.silenced(self._context.editor.document, unit[0])
            self.silence.setText("Unsilence" if silent else "Silence")
        sums = Sums(found, self.checked, self._context.theme)
        self.links = sums.links
        self.text.setHtml(sums.html)
