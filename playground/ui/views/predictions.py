"""Views of individual test samples, each with its target and the network's prediction."""

from math import inf

from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter

from playground.data.readers.predictions import Columns
from playground.probes import results
from playground.probes.base import Probe
from playground.probes.inputs import InputPreview
from playground.probes.results import MaskPair, SampleResult, SampleResults
from playground.text import format_count
from playground.training import prediction
from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_text, text_width
from playground.ui.plots.input_preview import draw_input, show_newlines
from playground.ui.plots.key import KeyContent
from playground.ui.plots.masks import draw_mask, mask_key
from playground.ui.views.base import ProbeView
from playground.ui.views.confusion import ConfusionView
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import format_number

_IMAGE_HEIGHT, _CARD_WIDTH, _GAP = 46, 70, 5
_MASK_SIZE = 50
_MASK_TITLES = "image", "true", "predicted"
_MASKS_HELP = "Test images, with their true and predicted masks. Click one to follow it."


class _PredictionsView(ProbeView[SampleResults]):
    """Lays test samples out: images as a grid of cards, and other inputs as rows."""

    @property
    def _reconstructs(self) -> bool:
        plan = self.context.plan
        return plan.reconstructs and not plan.is_classification

    @property
    def _has_masks(self) -> bool:
        head = self.context.plan.head
        return head is not None and head.has_masks

    @property
    def _further_fields(self) -> int:
        """How many fields a prediction reads beside its first."""
        head = self.context.plan.head
        return max(0, len(head.given_fields) - 1) if head else 0

    def _cell_size(self) -> QSizeF:
        plan = self.context.plan
        if self._has_masks:
            return QSizeF(len(_MASK_TITLES) * _MASK_SIZE + _GAP, _MASK_SIZE + LINE_HEIGHT + 2)
        if len(plan.data.input_shape) == 3:
            below = _IMAGE_HEIGHT + 2 if self._reconstructs else 2 * LINE_HEIGHT
            width = max(_CARD_WIDTH, (1 + self._further_fields) * (_IMAGE_HEIGHT + 2) + _GAP)
            return QSizeF(width, _IMAGE_HEIGHT + _GAP + below)
        has_steps = plan.data.target_shape or (plan.data.tokens and not plan.data.has_texts)
        lines = 3 if plan.is_classification and has_steps else 2
        return QSizeF(self.plot_rect.width(), lines * LINE_HEIGHT + _GAP)

    def sample_rects(self) -> list[QRectF]:
        area, cell = self.plot_rect, self._cell_size()
        columns = max(1, int(area.width() / cell.width()))
        rows, width = max(1, int(area.height() / cell.height())), area.width() / columns
        return [
            QRectF(column * width, row * cell.height(), width, cell.height())
            for row in range(rows)
            for column in range(columns)
        ]

    def key_content(self, result: SampleResults) -> KeyContent:
        if result.samples and (masks := result.samples[0].masks):
            return mask_key(masks.classes, self.theme)
        shown, total = min(len(result.samples), len(self.sample_rects())), result.total
        return f"{shown} of {total:,}" if shown < total else format_count(shown, "sample")

    def paint(self, painter: QPainter, result: SampleResults) -> None:
        if not result.samples:
            draw_text(painter, self.plot_rect, "There are no such samples.", self.theme.muted)
        for sample, box in zip(result.samples, self.sample_rects(), strict=False):
            if sample.index == self.focus.sample_choice:
                painter.fillRect(box, QColor(self.theme.selection))
            inner = box.adjusted(3, 3, -3, -2)
            if sample.masks:
                self._paint_masks(painter, inner, sample.preview, sample.masks)
            elif sample.preview.image is not None:
                self._paint_card(painter, inner, sample)
            elif len(sample.actual) > 1 and sample.is_classification:
                self._paint_sequence(painter, inner, sample)
            else:
                self._paint_row(painter, inner, sample)

    def _colour(self, sample: SampleResult, is_correct: bool) -> str:
        return self.theme.text if is_correct or not sample.is_classification else self.theme.error

    def _paint_masks(
        self, painter: QPainter, box: QRectF, preview: InputPreview, masks: MaskPair
    ) -> None:
        """Draw an image alone, under its true mask, and under the predicted one."""
        pictures, theme = box.adjusted(0, 0, 0, 2 - LINE_HEIGHT), self.theme
        tiles = _side_by_side(pictures, len(_MASK_TITLES), _MASK_SIZE)
        draw_input(painter, tiles[0], preview, theme)
        for tile, mask in zip(tiles[1:], (masks.actual, masks.predicted), strict=True):
            draw_mask(painter, tile, preview, mask, masks.classes, theme)
        for tile, title in zip(tiles, _MASK_TITLES, strict=True):
            line = QRectF(tile.left() - _GAP, tile.bottom(), tile.width() + 2 * _GAP, LINE_HEIGHT)
            draw_text(painter, line, title, theme.muted)

    def _paint_inputs(self, painter: QPainter, box: QRectF, sample: SampleResult) -> None:
        previews = sample.preview, *sample.others
        are_images = sample.others and sample.preview.image is not None
        tiles = _side_by_side(box, len(previews), box.height() + 2 if are_images else inf)
        for tile, preview in zip(tiles, previews, strict=True):
            draw_input(painter, tile, preview, self.theme)

    def _paint_card(self, painter: QPainter, box: QRectF, sample: SampleResult) -> None:
        image_rect = QRectF(box.left(), box.top(), box.width(), _IMAGE_HEIGHT)
        self._paint_inputs(painter, image_rect, sample)
        if sample.reconstruction:
            below = image_rect.translated(0, _IMAGE_HEIGHT + 2)
            draw_input(painter, below, sample.reconstruction, self.theme)
            return
        line = QRectF(box.left(), image_rect.bottom(), box.width(), LINE_HEIGHT)
        draw_text(painter, line, ", ".join(sample.actual), self.theme.muted)
        colour = self._colour(sample, sample.actual == sample.predicted)
        draw_text(painter, line.translated(0, LINE_HEIGHT - 1), ", ".join(sample.predicted), colour)

    def _paint_row(self, painter: QPainter, box: QRectF, sample: SampleResult) -> None:
        line = QRectF(box.left(), box.top(), box.width(), LINE_HEIGHT)
        self._paint_inputs(painter, line, sample)
        line.translate(0, LINE_HEIGHT)
        if sample.reconstruction:
            draw_input(painter, line, sample.reconstruction, self.theme)
        else:
            is_wrong = sample.is_classification and sample.actual != sample.predicted
            colour = self.theme.error if is_wrong else self.theme.muted
            draw_text(painter, line, _describe_prediction(sample), colour, Align.AlignLeft)

    def _paint_sequence(self, painter: QPainter, box: QRectF, sample: SampleResult) -> None:
        """Draw input, target and prediction. Wrong tokens are red and underlined.

        A sequence that is too long is cut at its start.
        """
        inputs, muted = sample.preview.tokens, self.theme.muted
        rows = {"input": inputs, "target": sample.actual, "predicted": sample.predicted}
        texts = (show_newlines(token) for tokens in rows.values() for token in tokens)
        spacing, margin = text_width(painter, *texts) + 3, text_width(painter, "predicted…") + _GAP
        first = max(0, len(sample.actual) - int((box.width() - margin) / spacing))
        for line, (name, tokens) in enumerate(rows.items()):
            cell = QRectF(box.left(), box.top() + line * (LINE_HEIGHT - 1), margin, LINE_HEIGHT)
            draw_text(painter, cell, f"{name}…" if first else name, muted, Align.AlignLeft)
            for index, token in enumerate(tokens[first:], first):
                cell = QRectF(cell.right(), cell.top(), spacing, LINE_HEIGHT)
                is_correct = name != "predicted" or token == sample.actual[index]
                draw_text(painter, cell, show_newlines(token), self._colour(sample, is_correct))
                if not is_correct:
                    painter.drawLine(cell.bottomLeft(), cell.bottomRight() - QPointF(2, 0))

    def _sample_at(self, result: SampleResults, point: QPointF) -> SampleResult | None:
        pairs = zip(result.samples, self.sample_rects(), strict=False)
        return next((sample for sample, box in pairs if box.contains(point)), None)

    def describe(self, result: SampleResults, point: QPointF) -> str | None:
        if (sample := self._sample_at(result, point)) is None:
            return None
        if sample.masks:
            return (
                f"Test sample {sample.index}: {sample.masks.accuracy:.1%} of its pixels are right."
            )
        score = f"an error of {format_number(sample.score)} standard deviations"
        if sample.is_classification:
            score = f"probability of the target {sample.score:.2%}"
        summary = f" {_describe_prediction(sample)};" if len(sample.actual) == 1 else ""
        return f"Test sample {sample.index}:{summary} {score}."

    def click(self, result: SampleResults, point: QPointF, *, double: bool) -> None:
        if sample := self._sample_at(result, point):
            self.focus.follow_sample(sample.index)

    def csv_columns(self, result: SampleResults) -> Columns:
        samples = result.samples
        if accuracies := [sample.masks.accuracy for sample in samples if sample.masks]:
            return {"sample": [sample.index for sample in samples], "pixel accuracy": accuracies}
        score = "target probability" if samples and samples[0].is_classification else "error"
        return {
            "sample": [sample.index for sample in samples],
            "true": [" ".join(sample.actual) for sample in samples],
            "predicted": [" ".join(sample.predicted) for sample in samples],
            score: [sample.score for sample in samples],
        }


def _side_by_side(box: QRectF, count: int, max_width: float) -> list[QRectF]:
    """Divide the middle of a box into equal tiles, with a thin gap between them."""
    width = min(box.width() / count, max_width)
    left, gap = box.center().x() - count * width / 2, 1 if count > 1 else 0
    return [
        QRectF(left + index * width + gap, box.top(), width - 2 * gap, box.height())
        for index in range(count)
    ]


def _describe_prediction(sample: SampleResult) -> str:
    actual, predicted = (", ".join(values) for values in (sample.actual, sample.predicted))
    if sample.time:  # A long horizon would leave no room for the prediction.
        pairs = (
            f"{x} predicted as {y}" for x, y in zip(sample.actual, sample.predicted, strict=True)
        )
        return f"{sample.time}: {', '.join(pairs)}"
    return show_newlines(f"is {actual}, predicted {predicted}")


class MistakesView(_PredictionsView):
    """Shows the worst predictions, or the samples in the selected confusion matrix cell."""

    title = "Worst mistakes"
    help = "Test samples, each with its target and then its prediction. Click one to follow it."

    def __init__(self, context: ViewContext, matrix: ConfusionView) -> None:
        self._matrix = matrix
        super().__init__(context, matrix.cell_selected)

    @property
    def _selected_cell(self) -> tuple[int, int] | None:
        plan, cell = self.context.plan, self._matrix.cell
        names = prediction.class_names(plan) if plan.program and plan.is_classification else ()
        return cell if cell and max(cell) < len(names) else None

    def make_probe(self) -> Probe[SampleResults]:
        count, cell = len(self.sample_rects()), self._selected_cell
        return results.ConfusionCellProbe(*cell, count) if cell else results.MistakesProbe(count)

    def samples_used(self, result: SampleResults) -> int:
        return result.searched

    def help_text(self) -> str:
        return _MASKS_HELP if self._has_masks else self.help

    def heading(self) -> str:
        if (cell := self._selected_cell) is None:
            return self.title
        names = prediction.class_names(self.context.plan)
        return show_newlines(f"{names[cell[0]]} predicted as {names[cell[1]]}")


class ExamplesView(_PredictionsView):
    """Shows the first test samples with their predictions, masks or reconstructions."""

    title = "Predicted sequences"
    help = "The first test samples, each above the network's output. Click one to follow it."

    def make_probe(self) -> results.FirstSamplesProbe:
        return results.FirstSamplesProbe(len(self.sample_rects()))

    def heading(self) -> str:
        if self._has_masks:
            return "Masks"
        if self._reconstructs:
            return "Reconstructions"
        return "Test samples" if self._further_fields else self.title

    def help_text(self) -> str:
        if self._has_masks:
            return _MASKS_HELP
        return MistakesView.help if self._further_fields and not self._reconstructs else self.help
