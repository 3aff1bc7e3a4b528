"""The Lesson panel: one step's text, question and task, with Back and Next."""

import re
from html import escape

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import (
    QApplication,
    QButtonGroup,
    QFrame,
    QLineEdit,
    QRadioButton,
    QScrollArea,
    QWidget,
)

from playground.app.lesson_player import LessonPlayer, Progress
from playground.explain.notation import POWER
from playground.lessons.format import MAX_CHOICES, Lesson, built_in
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.labels import ElidedLabel, Label, make_button, with_accessible_name
from playground.ui.widgets.layouts import STRETCH, hbox, vbox

WIDTH = 340


class Prose(Label):
    """Paragraphs from a lesson file, in which **this** is bold and all else is just text."""

    def __init__(self, role: str = "") -> None:
        super().__init__(role=role, wrap=True)
        self.setTextFormat(Qt.TextFormat.RichText)
        self.plain = ""

    def show_text(self, text: str, role: str | None = None) -> None:
        if text != self.plain:
            self.plain, paragraphs = text, re.split(r"\n\s*\n", escape(text.strip()))
            html = "".join(f'<p style="margin: 0 0 8px">{each}</p>' for each in paragraphs)
            html = re.sub(r"\*\*(\S.*?)\*\*", r"<b>\1</b>", html, flags=re.S)
            self.setText(POWER.sub(r"<sup>\1</sup>", html))
        if role is not None:
            self.set_role(role)
        self.setVisible(bool(text))


class _Choice(QWidget):
    """A radio button whose text wraps, which `QRadioButton`'s own does not."""

    def __init__(self) -> None:
        super().__init__()
        self.button, self.label = QRadioButton(), Label(wrap=True)
        row = hbox(self.button, (self.label, 1), parent=self, spacing=2)
        row.setAlignment(self.button, Qt.AlignmentFlag.AlignTop)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.button.click()


class LessonPanel(QWidget):
    """Shows the player's step. It keeps no state but what has been chosen or typed so far."""

    def __init__(self, player: LessonPlayer, theme: Theme) -> None:
        super().__init__()
        self._player = player
        self._shown: Progress | None = None
        self.name, self.title = ElidedLabel(role="muted"), Label(role="heading", wrap=True)
        self.text, self.question, self.feedback = Prose(), Prose(), Prose()
        self.task, self.status, self.why = Prose(), Prose("muted"), Prose()
        self.choices, self._group = [_Choice() for _ in range(MAX_CHOICES)], QButtonGroup(self)
        for index, choice in enumerate(self.choices):
            self._group.addButton(choice.button, index)
        self.field = with_accessible_name(QLineEdit(), "Answer")
        self.commit = make_button("", "", self._commit, "repair")
        self.reveal = make_button("Show the Answer", "", player.reveal_answer)
        self.back = make_button("Back", "Read the step before again.", player.back, "small")
        self.skip = make_button("Skip", "Go on without finishing this step.", player.next)
        self.next = make_button("Next", "", self._go_on, "repair")
        self.leave = make_button("Close", "End the lesson, and keep its project.", player.close)
        self._count = Label(role="caption")
        for button in (self.commit, self.next):
            button.setAutoDefault(True)  # So that Enter presses it.
        self._lay_out(theme)
        self.field.returnPressed.connect(self._commit)
        for signal in (self._group.idClicked, self.field.textChanged):
            signal.connect(self._enable_commit)
        player.changed.connect(self._on_changed)

    def _lay_out(self, theme: Theme) -> None:
        gap, margin, content = theme.gap, theme.margin, QWidget()
        self._asking, self._doing, self._page = (
            QFrame(),
            QFrame(),
            QScrollArea(widgetResizable=True),
        )
        buttons = hbox(self.commit, self.reveal, STRETCH)
        inner = 10, 8, 10, 8
        asked = self.question, *self.choices, self.field, self.feedback
        vbox(*asked, buttons, parent=self._asking, margins=inner, spacing=gap)
        vbox(self.task, self.status, parent=self._doing, margins=inner, spacing=gap)
        for card in (self._asking, self._doing):
            card.setProperty("role", "card")
        items = self.title, self.text, self._asking, self._doing, self.why
        vbox(*items, STRETCH, parent=content, margins=(margin, 0, margin, 0), spacing=gap + 2)
        content.setStyleSheet("QLabel, QLineEdit { font-size: 14px; }")
        self.title.setStyleSheet("font-size: 18px")
        self._page.setWidget(content)
        self._page.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._page.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # What a step adds comes at its end.
        self._page.verticalScrollBar().rangeChanged.connect(self._scroll_to_news)
        edges = margin, gap, margin, gap
        heading = hbox((self.name, 1), self.leave, margins=edges)
        footer = hbox(self.back, (self._count, 1), self.skip, self.next, margins=edges, spacing=gap)
        vbox(heading, (self._page, 1), footer, parent=self, spacing=0)
        self.setFixedWidth(WIDTH)

    def _scroll_to_news(self, _minimum: int, maximum: int) -> None:
        progress = self._player.shown
        has_news = progress and (progress.given or (progress.step.do and progress.is_done))
        self._page.verticalScrollBar().setValue(maximum if has_news else 0)

    # What the student does.

    def _answer(self) -> str:
        progress, index = self._player.shown, self._group.checkedId()
        if progress and progress.step.choices:
            return progress.step.choices[index] if 0 <= index < len(progress.step.choices) else ""
        return self.field.text().strip()

    def _enable_commit(self) -> None:
        self.commit.setEnabled(bool(self._answer()))

    def _commit(self) -> None:
        if answer := self._answer():
            self._player.answer(answer)

    def _following(self) -> Lesson | None:
        lessons, lesson = built_in(), self._player.lesson
        return lessons[lessons.index(lesson) + 1] if lesson in lessons[:-1] else None

    def _go_on(self) -> None:
        if self._player.shown:
            self._player.next()
        elif following := self._following():
            self._player.start(following)
        else:
            self._player.close()

    # Showing a step.

    def _on_changed(self) -> None:
        """Show the step. If the keys were in this panel, keep them on whatever comes next."""
        focus = QApplication.focusWidget()
        had_focus, before = focus is not None and self.isAncestorOf(focus), self._shown
        self._refresh()
        progress = self._player.shown
        is_stale = focus is None or focus is self or not (focus.isVisible() and focus.isEnabled())
        is_answered = focus is self.field and self.field.isReadOnly()
        if (had_focus or focus is self) and (progress is not before or is_stale or is_answered):
            if progress is None or progress.is_done:
                self.next.setFocus()
            elif progress.is_asking:
                (self.choices[0].button if progress.step.choices else self.field).setFocus()
            else:
                self.setFocus()

    def _refresh(self) -> None:
        player, progress = self._player, self._player.shown
        if player.lesson is None:
            return
        self.name.setText(player.lesson.title)
        self.back.setEnabled(player.index > 0)
        self.skip.setVisible(progress is not None and not progress.is_done)
        self.next.setEnabled(progress is None or progress.is_done)
        self._asking.setVisible(bool(progress and progress.step.question))
        self._doing.setVisible(bool(progress and progress.step.do and not progress.is_asking))
        if progress is None:
            self._show_end(player.lesson)
            return
        step = progress.step
        if progress is not self._shown:
            self._shown = progress
            self._show_answer_fields(progress)
        self._count.setText(f"{player.index + 1} of {len(player.lesson.steps)}")
        self.next.setText("Next")
        self.title.setText(step.title)
        self.text.show_text(progress.fill_in(step.text, as_posed=True))
        self._show_question(progress)
        self._show_task(progress)
        self.why.show_text(progress.fill_in(step.why) if progress.is_done else "")

    def _show_end(self, lesson: Lesson) -> None:
        (right, asked), following = self._player.score, self._following()
        parts = [f"That was **{lesson.title}**."]
        parts += [f"You had {right} of {asked} right at the first try."] if asked else []
        parts += ["The project is yours now: close the lesson to change anything in it."]
        parts += [f"Next comes **{following.title}**. {following.summary}"] if following else []
        self.title.setText("Finished")
        self.text.show_text("\n\n".join(parts))
        self.why.show_text("")
        self._count.setText("")
        self.next.setText("Next Lesson" if following else "Done")

    def _show_answer_fields(self, progress: Progress) -> None:
        step = progress.step
        self._group.setExclusive(False)  # Or the last choice could not be cleared.
        for index, choice in enumerate(self.choices):
            text = step.choices[index] if index < len(step.choices) else ""
            choice.label.setText(text)
            choice.button.setAccessibleName(text or "Choice")
            choice.button.setChecked(bool(text) and text == progress.given)
        self._group.setExclusive(True)
        self.field.setVisible(not step.choices)
        self.field.setText("" if step.choices else progress.given)
        self.field.setPlaceholderText(
            "A formula, such as 2x^3" if step.derivative else "A number, or the arithmetic"
        )
        self.commit.setText("Commit to It" if step.choices else "Check")
        self._enable_commit()

    def _show_question(self, progress: Progress) -> None:
        step, is_asking = progress.step, progress.is_asking
        lead = "Predict" if step.choices and step.do else "Question"
        self.question.show_text(f"**{lead}.** {progress.fill_in(step.question, as_posed=True)}")
        for choice in self.choices:
            choice.button.setEnabled(is_asking)
            choice.setVisible(
                bool(choice.label.text()) and (is_asking or choice.button.isChecked())
            )
        self.field.setReadOnly(not is_asking)
        self.commit.setVisible(is_asking)
        self.reveal.setVisible(is_asking and bool(progress.feedback))
        feedback = progress.feedback
        if step.choices and progress.is_done:  # A prediction is judged only once it has been tried.
            feedback = "Right." if progress.is_right else f"The answer is: {step.answer}"
        elif is_asking and progress.mistakes:
            feedback += f" {progress.fill_in(step.hint)}"
        self.feedback.show_text(feedback, "good" if progress.is_right else "warning")

    def _show_task(self, progress: Progress) -> None:
        self.task.show_text(f"**Do.** {progress.fill_in(progress.step.do)}")
        if progress.was_skipped:
            self.status.show_text("Skipped.", "muted")
        elif not progress.is_doing:
            self.status.show_text("✓ Done.", "good")
        elif missing := progress.missing:
            self.status.show_text(f"The network has no {missing[0]} now. Undo, or skip.", "warning")
        else:
            self.status.show_text(progress.describe_wait(), "muted")
