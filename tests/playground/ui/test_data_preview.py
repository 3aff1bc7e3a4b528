"""The dialog that previews new data."""

import numpy as np
import openpyxl
import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from playground.data import ImageSource, TextSource
from playground.ui.panels.data.column_table import ColumnAttribute, ColumnTableModel
from tests.playground.data.test_masks import write_pairs
from tests.playground.ui.importing import drop, preview, use, write_images, write_table
from tests.playground.ui.panels import cells, command, pick_from_popup
from tests.playground.ui.test_commands import is_control, spoken_name
from tests.playground.ui.test_docks import clipped
from tests.playground.ui.user import LEFT, PLAIN


@pytest.fixture
def dialog(user, tmp_path):
    drop(user, write_table(tmp_path / "pets.csv"))
    yield preview(user)
    user.window.importer.cancel()


def shown(dialog, part):
    return [row[part] for row in cells(dialog.columns.table)]


def set_role(user, table, row, role):
    cell = table.visualRect(table.model().index(row, ColumnAttribute.ROLE)).center()
    position = table.window().mapFromGlobal(table.viewport().mapToGlobal(cell))
    QTest.mouseClick(table.window().windowHandle(), LEFT, PLAIN, position)
    pick_from_popup(user, role)
    preview(user)


def test_the_preview_shows_what_was_found(user, dialog):
    assert shown(dialog, ColumnAttribute.ROLE) == ["unused", "input", "input", "input", "target"]
    assert shown(dialog, ColumnAttribute.KIND) == ["number"] * 4 + ["category"]
    assert shown(dialog, ColumnAttribute.NOTE)[0] == "It looks like an id."
    assert shown(dialog, ColumnAttribute.VALUES)[4].startswith("cat · dog · cat")
    assert dialog.summary.text() == (
        "60 rows of 5 columns · 3 inputs → 2 classes · 37 to train, 6 to validate, 17 to test"
    )
    assert user.field("Separator").lineEdit().placeholderText() == "comma  (detected)"
    assert all(map(spoken_name, filter(is_control, dialog.findChildren(QWidget))))
    assert clipped(dialog) == []


def test_numeric_targets_switch_the_task_to_regression(user, dialog):
    set_role(user, dialog.columns.table, 3, "target")
    assert user.field("Task").currentText() == "regression"
    set_role(user, dialog.columns.table, 2, "target")
    table = use(user)
    assert [scale.name for scale in table.describe().target_scales] == ["größe", "price"]
    assert table.input_names() == ("weight", "species")


def test_a_value_named_as_missing_is_counted_and_survives_another_reading(user, dialog):
    dialog.columns.table.selectRow(1)
    user.fill("Also missing", "-999")
    preview(user)
    assert shown(dialog, ColumnAttribute.MISSING)[1] == "6"
    user.fill("Encoding", "cp1252x")
    assert "no encoding called" in preview(user).problem.text()
    user.fill("Encoding", "utf8")
    assert 3 < use(user).fields[1].mean < 5


def test_an_invalid_choice_shows_an_error_until_it_is_fixed(user, dialog):
    user.choose("Task", "r")
    assert "species is a category" in preview(user).problem.text()
    assert not dialog.use.isEnabled()
    user.choose("Predict", "p")
    assert preview(user).problem.isHidden() and dialog.use.isEnabled()


def test_a_file_that_cannot_be_read_can_be_tried_in_other_ways(user, tmp_path):
    drop(user, write_table(tmp_path / "pets.txt", ";", "cp1252"))
    dialog = preview(user)
    assert "not UTF-8" in dialog.problem.text() and "--" not in dialog.problem.text()
    user.fill("Encoding", "cp1252")
    assert shown(preview(user), ColumnAttribute.NAME)[2] == "größe"
    user.fill("Read as", "text")
    assert isinstance(use(user), TextSource)


def test_a_sheet_whose_name_ends_in_a_space_can_be_chosen(user, tmp_path):
    book = openpyxl.Workbook()
    for sheet, count in ((book.active, 30), (book.create_sheet("May "), 25)):
        for row in (("a", "b"), *((n * n, n % 2) for n in range(count))):
            sheet.append(row)
    book.save(tmp_path / "months.xlsx")
    drop(user, tmp_path / "months.xlsx")
    dialog = preview(user)
    user.fill("Sheet", "May ")
    assert preview(user).summary.text().startswith("25 rows")
    dialog.reject()


def test_images_are_shown_in_the_preview_and_the_panel_and_enter_uses_them(user, tmp_path):
    def shades(samples):
        assert samples.images.isVisible()
        return [(name, image.pixelColor(0, 0).red() > 128) for name, image in samples.images.shown]

    drop(user, write_images(tmp_path / "shades"))
    assert shades(preview(user).samples)[:4] == [("dark", False), ("light", True)] * 2
    user.press("Return")
    assert isinstance(user.window.editor.document.data, ImageSource)
    user.return_to_window()
    user.press("Ctrl+9")
    assert shades(user.window.data.samples)[:2] == [("dark", False), ("light", True)]


def test_a_text_shows_how_it_begins_and_enter_uses_it(user, tmp_path):
    (tmp_path / "song.txt").write_text("<b>Row</b> your boat\n\ndown the stream.\n" * 20)
    drop(user, tmp_path / "song.txt")
    assert preview(user).samples.text.text().startswith("<b>Row</b> your boat\ndown the stream.")
    user.press("Return")
    assert isinstance(user.window.editor.document.data, TextSource)


def test_the_columns_of_the_table_in_use_are_edited_in_one_undo_step(user, dialog):
    before = use(user)
    command(user, "edit columns")
    preview(user).columns.table.selectRow(2)
    user.choose("Kind", "c")
    assert use(user).describe().input_shape == (2 + 14,)
    user.press("Ctrl+Z")
    assert user.window.editor.document.data == before


def test_the_column_list_computes_only_the_visible_rows(user, tmp_path, monkeypatch):
    requested, real = set(), ColumnTableModel.data

    def data(self, index, role=0):
        requested.add(index.row())
        return real(self, index, role)

    monkeypatch.setattr(ColumnTableModel, "data", data)
    values = np.random.default_rng(0).random((12, 1000))
    np.savetxt(tmp_path / "wide.csv", values, "%.3f", ",")
    drop(user, tmp_path / "wide.csv")
    dialog = preview(user)
    user.press("Ctrl+A")
    user.choose("Role", "u")
    QApplication.processEvents()
    assert {field.role for field in dialog.draft.source.fields} == {"unused"}
    assert 0 < len(requested) < 50
    dialog.reject()


def test_masks_are_shown_beside_their_images(user, tmp_path):
    write_pairs(f"{tmp_path}/a/images/{{}}.png", f"{tmp_path}/a/masks/{{}}.png")
    drop(user, tmp_path / "a")
    dialog = preview(user)
    assert dialog.summary.text().startswith("1×16×16 images → 2 classes per pixel")
    (first, image), (second, mask) = dialog.samples.images.shown[:2]
    assert (first, second) == ("image", "mask") and dialog.samples.images.isVisible()
    pairs = {
        (image.pixelColor(x, y).red() > 80, mask.pixelColor(x, y).name())
        for x, y in np.ndindex(16, 16)
    }
    theme = user.window.theme
    assert pairs == {(False, theme.neutral.lower()), (True, theme.negative.lower())}
    dialog.reject()


@pytest.mark.parametrize(
    ("title", "summary", "pictures"),
    [
        ("ring", "2 inputs → 8 classes ·", 0),
        ("digit pairs", "1×28×28 images → 2 classes ·", 0),
        ("sorting", "8 tokens → 10 classes per step ·", 0),
        ("discs and squares", "1×24×24 images → 3 classes per pixel ·", 12),
    ],
)
def test_built_in_data_is_in_the_menu_and_is_described(user, title, summary, pictures):
    user.press("Ctrl+K")
    user.type(f"built-in data {title}")
    user.press("Return")
    dialog = preview(user)
    assert dialog.summary.text().startswith(summary)
    assert len(dialog.samples.images.shown) == pictures
    dialog.reject()


def test_further_arrays_are_listed_in_the_preview_and_the_panel(user, tmp_path):
    n = np.arange(20)
    np.savez(tmp_path / "a.npz", x=np.eye(20), y=n % 2, site=n % 3, x2=np.ones((20, 8, 8)))
    drop(user, tmp_path / "a.npz")
    expected = "Further fields: site (3 labels), x2 (1×8×8)"
    assert preview(user).extra_fields.text() == expected
    use(user)
    user.press("Ctrl+9")
    assert user.window.data.extra_fields.text() == expected
