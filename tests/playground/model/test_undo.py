from playground.model.document import Document
from playground.model.editing.undo import UndoStack


def stack_of(*texts):
    stack = UndoStack(Document(description="start"))
    for text in texts:
        stack.push(Document(description=text))
    return stack


def unwind(stack):
    descriptions = [stack.document.description]
    while stack.can_undo:
        stack.undo()
        descriptions.append(stack.document.description)
    return descriptions


def test_undo_and_redo_visit_the_same_documents_and_stop_at_its_ends():
    stack = stack_of("a", "b")
    assert unwind(stack) == ["b", "a", "start"]
    stack.undo()
    for expected in ("a", "b", "b"):
        stack.redo()
        assert stack.document.description == expected
    assert not stack.can_redo


def test_an_edit_after_undo_drops_what_was_undone():
    stack = stack_of("a")
    stack.undo()
    stack.push(Document(description="b"))
    assert not stack.can_redo
    assert unwind(stack) == ["b", "start"]


def test_an_edit_that_changes_nothing_is_no_step_and_keeps_redo():
    stack = stack_of("a")
    stack.undo()
    stack.push(Document(description="start"))
    assert (stack.can_undo, stack.can_redo) == (False, True)


def test_undo_and_redo_say_where_the_edit_was_made():
    stack = stack_of("a")
    stack.push(Document(description="b"), (4, 2))
    assert [stack.undo(), stack.undo(), stack.redo(), stack.redo()] == [(4, 2), (), (), (4, 2)]
