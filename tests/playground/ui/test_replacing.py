"""Replacing a layer, dropping on ports, and which keys the canvas takes."""


def test_a_layer_is_replaced_from_the_keyboard_in_one_undo_step(user):
    user.click(user.card("relu1"))
    user.enter("C", "tanh")
    assert (user.feeders("tanh1"), user.feeders("pool1")) == (["conv1"], ["tanh1"])
    assert user.selected() == {"tanh1"}
    user.press("Ctrl+Z")
    assert user.feeders("pool1") == ["relu1"]


def test_plain_plus_and_minus_zoom_the_canvas(user):
    canvas = user.window.canvas
    user.click(user.card("relu1"))
    start = canvas.zoom_factor
    user.press("-")
    zoomed_out = canvas.zoom_factor
    user.press("=")
    zoomed_in = canvas.zoom_factor
    user.press("+")
    assert zoomed_out < start and zoomed_out < zoomed_in < canvas.zoom_factor
