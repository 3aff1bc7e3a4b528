"""Changes to particular uses of a block, which leave its other uses as they are."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count

from playground.model.document import Document, Graph, NodePath
from playground.model.edits import MAX_NAME_LENGTH

Change = Callable[[NodePath, Graph], Graph]
"""Takes the path of a use, or () for the main graph, and its graph. Returns the changed graph."""


def use_path(path: NodePath) -> NodePath:
    """A path without the numbers of any repeats. All of a use's repeats have one graph."""
    return tuple(id for id in path if id > 0)


def change_uses(document: Document, change: Change) -> Document:
    """Change the main graph, and the graph of each use of a block separately.

    Uses that come to differ get definitions of their own, "Stage" and "Stage (2)", and those that
    agree again share one. Nodes keep their paths, and so their weights.
    """
    variants: dict[str, list[Graph]] = defaultdict(list)
    visited: set[str] = set()

    def visit(path: NodePath, graph: Graph) -> Graph:
        uses = {}
        for id, use in graph.block_layers.items():
            if use.definition in document.blocks and graph.tie_group(id)[0].id == id:
                visited.add(use.definition)
                body, stem = (
                    visit((*path, id), document.blocks[use.definition]),
                    _stem(use.definition),
                )
                if body not in variants[stem]:
                    variants[stem].append(body)
                uses[id] = replace(use, definition=_label(stem, variants[stem].index(body)))
        return change(path, graph.with_layers(uses))

    graph = visit((), document.graph)
    unused = {name: body for name, body in document.blocks.items() if name not in visited}
    names, bodies = {}, {}
    for stem, graphs in variants.items():
        own = sorted((name for name in visited if _stem(name) == stem), key=lambda x: (len(x), x))
        for index, (body, name) in enumerate(
            zip(graphs, _names(stem, own, document), strict=False)
        ):
            names[_label(stem, index)], bodies[name] = name, body
    blocks = unused | {name: body.with_blocks_renamed(names) for name, body in bodies.items()}
    merged = {name: names[_label(_stem(name), 0)] for name in visited if name not in blocks}
    blocks |= {name: body.with_blocks_renamed(merged) for name, body in unused.items()}
    ordered = {name: blocks[name] for name in (*document.blocks, *blocks) if name in blocks}
    return replace(document, graph=graph.with_blocks_renamed(names), blocks=ordered)


def _stem(name: str) -> str:
    return re.sub(r" \(\d+\)$", "", name)


def _label(stem: str, index: int) -> str:
    """Stands for a definition until all are known. No name has a line break."""
    return f"{stem}\n{index}"


def _names(stem: str, own: list[str], document: Document) -> Iterator[str]:
    """Yield the names that some definitions had, and then new ones."""
    yield from own
    numbered = (f"{stem[: MAX_NAME_LENGTH - 8]} ({number})" for number in count(2))
    yield from (name for name in numbered if name not in document.blocks)
