"""The input for networks on labelled texts: a typed sentence."""

from PySide6.QtWidgets import QLineEdit

from playground.model.planning.plan import Plan
from playground.training.records import TypedRow
from playground.ui.panels.output.sample_input import SampleInput
from playground.ui.views.words import WordsView
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import make_button, with_accessible_name
from playground.ui.widgets.layouts import add_items

_WORDS_HEIGHT = 124


class SentenceInput(SampleInput):
    """A field for a text, above the prediction and the words that moved it."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__("Try a text", context.theme)
        self._column_name = ""
        self.field = with_accessible_name(QLineEdit(placeholderText="Type a sentence"), "Text")
        self.field.textChanged.connect(self._query_text)
        self.words = WordsView(context)
        self.words.surface.setFixedHeight(_WORDS_HEIGHT)
        self.add_beside_title(make_button("Clear", "Empty the text.", self.clear))
        add_items(self.column, self.field, self.bars, self.notes, self.words)

    def show_plan(self, plan: Plan) -> None:
        # The words of several columns follow one another, so the first can hold them all.
        self._column_name = next(iter(plan.document.data.input_names()), "")
        self._query_text()

    def clear(self) -> None:
        self.field.clear()

    def _query_text(self) -> None:
        text = self.field.text()
        self.set_query(TypedRow(((self._column_name, text),)) if text.strip() else None)
