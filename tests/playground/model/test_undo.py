from playground.model.document import Document
from playground.model.undo import UndoStack


def stack_of(*pushes):
    stack = UndoStack(Document(description="start"))
    for text, gesture in pushes:
        stack.push(Document(description=text), gesture)
    return stack


def unwind(stack):
    seen = [stack.document.description]
    while stack.can_undo:
        stack.undo()
        seen.append(stack.document.description)
    return seen


def test_undo_and_redo_walk_the_same_path_and_stop_at_its_ends():
    stack = stack_of(("a", None), ("b", None))
    assert unwind(stack) == ["b", "a", "start"]
    stack.undo()
    for expected in ("a", "b", "b"):
        stack.redo()
        assert stack.document.description == expected
    assert not stack.can_redo


def test_an_edit_after_undo_drops_what_was_undone():
    stack = stack_of(("a", None))
    stack.undo()
    stack.push(Document(description="b"))
    assert not stack.can_redo
    assert unwind(stack) == ["b", "start"]


def test_an_edit_that_changes_nothing_is_no_step_and_keeps_redo():
    stack = stack_of(("a", None))
    stack.undo()
    stack.push(Document(description="start"))
    assert (stack.can_undo, stack.can_redo) == (False, True)


def test_one_gesture_is_one_step():
    stack = stack_of(("a", "drag"), ("b", "drag"), ("c", "type"), ("d", "drag"))
    assert unwind(stack) == ["d", "c", "b", "start"]


def test_undo_ends_a_gesture():
    stack = stack_of(("a", None), ("b", "drag"))
    stack.undo()
    stack.push(Document(description="c"), "drag")
    assert unwind(stack) == ["c", "a", "start"]


def test_a_gesture_that_ends_where_it_began_leaves_no_step():
    assert unwind(stack_of(("a", "spin"), ("start", "spin"))) == ["start"]
    assert unwind(stack_of(("a", "spin"), ("start", "spin"), ("b", "spin"))) == ["b", "start"]
