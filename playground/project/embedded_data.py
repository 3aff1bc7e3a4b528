"""How much of a user's data a project file holds: what its runs use now, and no more.

People hand these files in and share them. So columns without a role, rows without a target and
data that has been replaced all stay out, unless the data is marked `keep_all`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from playground.data import ImageSource, Source, cache
from playground.data.source import EmbeddedSource, private_parts
from playground.model.document import Document
from playground.training.replay.log import SavedRun

_MAX_LISTED = 8


@dataclass(frozen=True)
class EndedRunData:
    """The runs that have been ended and whose data no other run uses."""

    numbers: tuple[int, ...]
    description: str


def sources_by_cache_key(runs: Sequence[SavedRun]) -> dict[str, list[EmbeddedSource]]:
    """The sources of the runs and of their logs, by the holding that a file must carry for them."""
    found = defaultdict(list)
    for source in dict.fromkeys(document.data for document in _documents(runs)):
        if isinstance(source, EmbeddedSource) and source.embedded_key():
            found[source.cache_key].append(source)
    return found


def trim_for_sharing(runs: Sequence[SavedRun]) -> tuple[list[SavedRun], dict[str, bytes]]:
    """The runs as a file holds them, and the holdings that they then name."""
    in_use, needed = _parts_in_use(runs), {run.document.data.embedded_key() for run in runs}
    runs = [_without_replaced_data(run, in_use) for run in runs]
    contents, names = {}, {}
    for holding, sources in sources_by_cache_key(runs).items():
        # Losing the way back to earlier data is no reason to lose the rest.
        if holding in needed or cache.exists(holding):
            whole = any(each.keep_all for each in sources)
            content = cache.get_bytes(holding) if whole else sources[0].trimmed_content(sources)
            names[holding] = cache.content_hash(content)
            contents[names[holding]] = content

    def shared(source: Source) -> Source:
        if not isinstance(source, EmbeddedSource):
            return source.shareable()
        name = names.get(source.cache_key, source.cache_key)
        return source if source.keep_all else replace(source.shareable(), cache_key=name)

    return map_sources(runs, shared), contents


def describe_unused(runs: Sequence[SavedRun]) -> list[str]:
    """What a file holds only because it is marked `keep_all`, in words."""
    digests, found = {digest for digest, _ in _parts_in_use(runs)}, []
    for holding, sources in sources_by_cache_key(runs).items():
        if any(each.keep_all for each in sources):
            title, now = sources[0].describe().title, [run.document.data for run in runs]
            if holding not in digests:
                found.append(f"{title} (replaced)")
            elif parts := sources[0].describe_unused([x for x in sources if x in now]):
                found.append(f"{title} ({_format_list(parts)})")
    return found


def describe_image_paths(runs: Sequence[SavedRun]) -> list[str]:
    """In words. Format 1 has them in full, with the name of the user's home folder."""
    sources = (document.data for document in _documents(runs))
    titles = dict.fromkeys(each.title for each in sources if isinstance(each, ImageSource))
    return [f"the full path of {title}" for title in titles]


def find_ended_run_data(runs: Sequence[SavedRun]) -> EndedRunData | None:
    """Nobody chose to keep these runs, and so nobody has chosen to share their data."""
    in_use, numbers, found = _parts_in_use([run for run in runs if not run.ended]), [], []
    digests = {digest for digest, _ in in_use}
    for run in runs:
        if parts := private_parts(run.document.data) - in_use:
            columns = sorted(f"the column {name}" for digest, name in parts if digest in digests)
            title = run.document.data.describe().title
            numbers.append(run.number)
            found.append(f"{run.name} uses {title}" + f" ({_format_list(columns)})" * bool(columns))
    return EndedRunData(tuple(numbers), "; ".join(found)) if numbers else None


def _format_list(parts: Sequence[str]) -> str:
    more = [f"{len(parts) - _MAX_LISTED:,} more"] if len(parts) > _MAX_LISTED else []
    return ", ".join([*parts[:_MAX_LISTED], *more])


def without_keep_all(runs: Sequence[SavedRun]) -> list[SavedRun]:
    """So that the next save leaves out what is `unused`."""
    return map_sources(
        runs, lambda x: replace(x, keep_all=False) if isinstance(x, EmbeddedSource) else x
    )


def _parts_in_use(runs: Sequence[SavedRun]) -> set[tuple[str, str]]:
    return {part for run in runs for part in private_parts(run.document.data)}


def _without_replaced_data(run: SavedRun, in_use: set[tuple[str, str]]) -> SavedRun:
    """Steps cannot be done again without their data, so its log begins after the last of those."""
    if (log := run.log) is None:
        return run
    edits = [at for at, each in enumerate(log.events, 1) if isinstance(each.action, Document)]
    for document, replaced_at in reversed(list(zip(log.documents(), edits, strict=False))):
        kept = isinstance(document.data, EmbeddedSource) and document.data.keep_all
        if not (kept or private_parts(document.data) <= in_use):
            return run.without_first_events(replaced_at)
    return run


def _documents(runs: Sequence[SavedRun]) -> Iterator[Document]:
    for run in runs:
        yield run.document
        yield from run.log.documents() if run.log else ()


def map_sources(runs: Sequence[SavedRun], change: Callable[[Source], Source]) -> list[SavedRun]:
    def changed(document: Document) -> Document:
        return replace(document, data=change(document.data))

    return [
        replace(run, document=changed(run.document), log=run.log and run.log.map_documents(changed))
        for run in runs
    ]
