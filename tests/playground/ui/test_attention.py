"""The attention view, and the long names of transformers."""

import numpy as np

from playground.ui.panels.parameter_table import NAME
from tests.playground.ui.test_views import open_page


def attention(user):
    user.window.resize(1366, 740)
    page = open_page(user, "Results")
    user.wait_until(lambda: page.attention.result)
    user.wait_until(lambda: page.attention.height() > 0.9 * page.viewport().height())
    assert page.views[0] is page.attention
    return page.attention


def test_results_begin_with_a_large_map_that_follows_the_sample_and_the_head(launch):
    user = launch("transformer-reverse")
    view = attention(user)
    layout, found = view.layout_of(view.result), view.result["self_attn"]
    assert layout.font.pixelSize() >= 16 and layout.grid.area.height() > 0.6 * view.height()
    heads = [head.values for head in found.heads]
    np.testing.assert_allclose(layout.grid.tensor.values, np.mean(heads, 0), atol=1e-6)
    user.click(view.surface.mapToGlobal(layout.tiles[2].area.center().toPoint()))
    point = view.layout_of(view.result).grid.cell_rect((1, 3)).center()
    assert view.describe(view.result, point) == (
        f"Head 2: “6” at position 1 gives {heads[2][1, 3]:.1%} to “2” at position 3."
    )
    user.window.focus.follow_sample(1)
    user.wait_until(lambda: view.result["self_attn"].keys != found.keys)


def test_another_layer_and_its_cross_attention_can_be_chosen(launch):
    user = launch("seq2seq-sort")
    view = attention(user)
    user.choose("Attention layer", "decoder")
    user.wait_until(lambda: len(view.result) == 2)
    user.choose("Attention part", "cross")
    point = view.layout_of(view.result).grid.cell_rect((0, 0)).center()
    assert view.describe(view.result, point).endswith("to “8” at position 0.")
    assert "“start” at position 0 gives" in view.describe(view.result, point)


def test_long_names_take_a_second_line_and_are_not_cut_short(launch):
    user = launch("seq2seq-sort")
    user.window.resize(1366, 740)
    user.window.canvas.zoom_to(0.6)
    card = user.item("decoder")
    assert card.caption_lines == ("DecoderLayer", "4 heads")
    user = launch("counting")
    user.window.resize(1366, 740)
    user.settle()
    table = user.window.inspector.table
    for row, spec in enumerate(table.row_model.rows):
        fits = table.width_for(NAME, spec.name) <= table.columnWidth(NAME)
        assert fits == (table.rowHeight(row) == table.rowHeight(0)), spec.name
    assert "encoder1.self_attn.out_proj.weight" in table.wrapped
