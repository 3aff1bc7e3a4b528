"""Editing the roles and kinds of a table's columns."""

from dataclasses import replace

from playground.data import TableSource
from playground.data.readers.fields import TableField
from playground.data.tables import edits
from playground.data.tables.profile import ColumnProfile

KINDS = {"name": "text", "a": "number", "y1": "number", "y2": "number"}
PROFILES = [ColumnProfile(name, kind, 0, 50) for name, kind in KINDS.items()]
ROLES = ("unused", "input", "target", "target")
TABLE = TableSource("regression", fields=tuple(map(TableField, KINDS, KINDS.values(), ROLES)))


def roles(table):
    return [field.role for field in table.fields]


def test_a_replaced_target_becomes_an_input_only_if_it_was_the_only_one():
    one = edits.with_target(TABLE, PROFILES, [2])
    assert roles(one) == ["unused", "input", "target", "unused"]
    assert roles(edits.with_target(one, PROFILES, [1])) == [
        "unused",
        "target",
        "input",
        "unused",
    ]


def test_text_is_used_as_a_category_and_is_then_the_only_target():
    table = edits.with_role(TABLE, PROFILES, [0], "target")
    assert (table.fields[0].kind, table.task) == ("category", "classification")
    assert roles(table).count("target") == 1
    assert roles(edits.with_kind(table, [0], "text"))[0] == "unused"


def test_a_target_of_another_kind_changes_the_task():
    table = edits.with_kind(edits.with_target(TABLE, PROFILES, [3]), [3], "category")
    again = [*PROFILES[:3], replace(PROFILES[3], kind="category")]
    assert edits.apply_profiles(table, PROFILES, again).task == "classification"


def test_rereading_a_file_keeps_the_users_edits_and_infers_the_rest_again():
    edited = replace(edits.with_missing(TABLE, [1], " -9,5;; ? "), seed=3)
    reread = replace(TABLE, fields=(TableField("name", "number"), *TABLE.fields[1:]))
    table = edits.reapply_edits(TABLE, edited, reread)
    assert table.fields[:2] == (
        TableField("name", "number"),
        TableField("a", "number", missing=("-9,5", "?")),
    )
    assert table.seed == 3
