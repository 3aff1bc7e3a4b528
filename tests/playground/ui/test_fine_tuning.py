"""Fine-tuning in the window."""

from PySide6.QtWidgets import QCheckBox

from playground.model.editing.selection import Selection
from tests.playground.model.test_fine_tuning import HEADS, pretrained
from tests.playground.ui.importing import drop, preview, use, write_images


def test_dropped_images_get_a_new_head_and_a_click_unfreezes_a_block(launch, tmp_path):
    document, head = HEADS["in nested blocks"]
    pretrained(document).save(path := tmp_path / "imported.playground")
    user = launch(str(path))
    editor = user.window.editor
    user.wait_until(lambda: editor.is_pretrained)
    drop(user, write_images(tmp_path / "shades"))
    choice = preview(user).network
    assert f"Replace {head} with a new head of 2 outputs" in choice.explanation.text()
    choice.freeze.click()
    assert use(user).shape == (1, 8, 8)

    def learning():
        return {x.layer for x in editor.plan.parameters if not x.frozen}

    assert learning() == {head}
    editor.select(Selection.from_ids(editor.graph, editor.graph.block_layers))
    boxes = user.window.findChildren(QCheckBox)
    [frozen] = [box for box in boxes if box.text() == "Frozen" and box.isVisible()]
    frozen.click()
    assert editor.frozen_in_selection() == {True}
    frozen.click()
    assert learning() == {head, "block1.fc1"}
