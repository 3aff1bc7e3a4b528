"""How much of a user's data a project file holds: what its runs use now, and no more.

People hand these files in and share them. So columns without a role, rows without a target and
data that has been replaced all stay out, unless the data is marked `keep_all`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from playground.data import Images, Source, holdings
from playground.data.source import CarriedSource, parts_used
from playground.model.document import Document
from playground.training.log import Stored

_MAX_LISTED = 8


@dataclass(frozen=True)
class Leftovers:
    """The runs that have been ended and whose data no other run uses."""

    numbers: tuple[int, ...]
    words: str


def carried(runs: Sequence[Stored]) -> dict[str, list[CarriedSource]]:
    """The sources of the runs and of their logs, by the holding that a file must carry for them."""
    found = defaultdict(list)
    for source in dict.fromkeys(document.data for document in _documents(runs)):
        if isinstance(source, CarriedSource) and source.carried():
            found[source.holding].append(source)
    return found


def for_sharing(runs: Sequence[Stored]) -> tuple[list[Stored], dict[str, bytes]]:
    """The runs as a file holds them, and the holdings that they then name."""
    in_use, needed = _parts_in_use(runs), {run.document.data.carried() for run in runs}
    runs = [_without_replaced_data(run, in_use) for run in runs]
    contents, names = {}, {}
    for holding, sources in carried(runs).items():
        # Losing the way back to earlier data is no reason to lose the rest.
        if holding in needed or holdings.exists(holding):
            whole = any(each.keep_all for each in sources)
            content = holdings.get_bytes(holding) if whole else sources[0].content_for(sources)
            names[holding] = holdings.name_of(content)
            contents[names[holding]] = content

    def shared(source: Source) -> Source:
        if not isinstance(source, CarriedSource):
            return source.shareable()
        name = names.get(source.holding, source.holding)
        return source if source.keep_all else replace(source.shareable(), holding=name)

    return with_sources(runs, shared), contents


def unused(runs: Sequence[Stored]) -> list[str]:
    """What a file holds only because it is marked `keep_all`, in words."""
    digests, found = {digest for digest, _ in _parts_in_use(runs)}, []
    for holding, sources in carried(runs).items():
        if any(each.keep_all for each in sources):
            title, now = sources[0].describe().title, [run.document.data for run in runs]
            if holding not in digests:
                found.append(f"{title} (replaced)")
            elif parts := sources[0].unused_by([x for x in sources if x in now]):
                found.append(f"{title} ({_listed(parts)})")
    return found


def image_paths(runs: Sequence[Stored]) -> list[str]:
    """In words. Format 1 has them in full, with the name of the user's home folder."""
    sources = (document.data for document in _documents(runs))
    titles = dict.fromkeys(each.title for each in sources if isinstance(each, Images))
    return [f"the full path of {title}" for title in titles]


def left_by_ended_runs(runs: Sequence[Stored]) -> Leftovers | None:
    """Nobody chose to keep these runs, and so nobody has chosen to share their data."""
    in_use, numbers, found = _parts_in_use([run for run in runs if not run.ended]), [], []
    digests = {digest for digest, _ in in_use}
    for run in runs:
        if parts := parts_used(run.document.data) - in_use:
            columns = sorted(f"the column {name}" for digest, name in parts if digest in digests)
            title = run.document.data.describe().title
            numbers.append(run.number)
            found.append(f"{run.name} uses {title}" + f" ({_listed(columns)})" * bool(columns))
    return Leftovers(tuple(numbers), "; ".join(found)) if numbers else None


def _listed(parts: Sequence[str]) -> str:
    more = [f"{len(parts) - _MAX_LISTED:,} more"] if len(parts) > _MAX_LISTED else []
    return ", ".join([*parts[:_MAX_LISTED], *more])


def without_keep_all(runs: Sequence[Stored]) -> list[Stored]:
    """So that the next save leaves out what is `unused`."""
    return with_sources(
        runs, lambda x: replace(x, keep_all=False) if isinstance(x, CarriedSource) else x
    )


def _parts_in_use(runs: Sequence[Stored]) -> set[tuple[str, str]]:
    return {part for run in runs for part in parts_used(run.document.data)}


def _without_replaced_data(run: Stored, in_use: set[tuple[str, str]]) -> Stored:
    """Steps cannot be done again without their data, so its log begins after the last of those."""
    if (log := run.log) is None:
        return run
    edits = [at for at, each in enumerate(log.events, 1) if isinstance(each.action, Document)]
    for document, replaced_at in reversed(list(zip(log.documents(), edits, strict=False))):
        kept = isinstance(document.data, CarriedSource) and document.data.keep_all
        if not (kept or parts_used(document.data) <= in_use):
            return run.since(replaced_at)
    return run


def _documents(runs: Sequence[Stored]) -> Iterator[Document]:
    for run in runs:
        yield run.document
        yield from run.log.documents() if run.log else ()


def with_sources(runs: Sequence[Stored], change: Callable[[Source], Source]) -> list[Stored]:
    def changed(document: Document) -> Document:
        return replace(document, data=change(document.data))

    return [
        replace(run, document=changed(run.document), log=run.log and run.log.mapped(changed))
        for run in runs
    ]
