"""How much of a user's data a project file holds: what its runs use now, and no more.

People hand these files in and share them. So columns without a role, rows without a target, fields
that no Input picks and data that has been replaced all stay out, unless the data is marked
`keep_all`.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace

from playground.data import ImageSource, Source, TableSource, cache
from playground.data.source import EmbeddedSource
from playground.model.document import Document
from playground.training.replay.log import SavedRun

_MAX_LISTED = 8


@dataclass(frozen=True)
class EndedRunData:
    """The ended runs whose data no other run uses, and a description of that data."""

    numbers: tuple[int, ...]
    description: str


def sources_by_cache_key(runs: Sequence[SavedRun]) -> dict[str, list[EmbeddedSource]]:
    """Group the sources of the runs and their logs by the data that a file must embed for them."""
    sources = defaultdict(list)
    for source in dict.fromkeys(_sources(runs)):
        if isinstance(source, EmbeddedSource) and source.embedded_key():
            sources[source.cache_key].append(source)
    return sources


def trim_for_sharing(runs: Sequence[SavedRun]) -> tuple[list[SavedRun], dict[str, bytes]]:
    """Return the runs as a file stores them, and their trimmed data by its new cache key."""
    in_use, needed = _parts_in_use(runs), {run.document.data.embedded_key() for run in runs}
    runs = _without_unused_fields([_without_replaced_data(run, in_use) for run in runs])
    contents, new_keys = {}, {}
    for key, sources in sources_by_cache_key(runs).items():
        # Earlier data that has left the cache is no reason to refuse to save the rest.
        if key in needed or cache.exists(key):
            keeps_all = any(source.keep_all for source in sources)
            content = cache.get_bytes(key) if keeps_all else sources[0].trimmed_content(sources)
            new_keys[key] = cache.content_hash(content)
            contents[new_keys[key]] = content

    def to_shareable(source: Source) -> Source:
        if not isinstance(source, EmbeddedSource):
            return source.shareable()
        new_key = new_keys.get(source.cache_key, source.cache_key)
        return source if source.keep_all else replace(source.shareable(), cache_key=new_key)

    runs = [_without_telling_checkpoints(run, new_keys) for run in runs]
    return map_sources(runs, to_shareable), contents


def _without_telling_checkpoints(run: SavedRun, embedded: Container[str]) -> SavedRun:
    """Drop the rewind points of a run that has used data of the user's which the file lacks.

    Their gradients could give samples away. All other rewind points tell nothing new, since
    replay computes them from what the file holds.
    """

    def is_left_out(source: Source) -> bool:
        if key := source.embedded_key():
            return key not in embedded
        return not isinstance(source, EmbeddedSource) and bool(source.parts_used())

    return replace(run, rewind_points=()) if any(map(is_left_out, _sources([run]))) else run


def describe_unused(runs: Sequence[SavedRun]) -> list[str]:
    """Describe the data that a file holds only because it is marked `keep_all`."""
    digests, descriptions = {digest for digest, _ in _parts_in_use(runs)}, []
    for key, sources in sources_by_cache_key(runs).items():
        if any(source.keep_all for source in sources):
            title, current = sources[0].describe().title, [run.document.data for run in runs]
            if key not in digests:
                descriptions.append(f"{title} (replaced)")
            elif parts := sources[0].describe_unused([x for x in sources if x in current]):
                descriptions.append(f"{title} ({_format_list(parts)})")
    return descriptions


def describe_image_paths(runs: Sequence[SavedRun]) -> list[str]:
    """Describe the image folders, whose paths format 1 stores with the user's home folder."""
    titles = dict.fromkeys(x.title for x in _sources(runs) if isinstance(x, ImageSource))
    return [f"the full path of {title}" for title in titles]


def find_ended_run_data(runs: Sequence[SavedRun]) -> EndedRunData | None:
    """Find data that only ended runs use. The user never chose to keep or share it."""
    in_use, numbers, descriptions = _parts_in_use([run for run in runs if not run.ended]), [], []
    digests = {digest for digest, _ in in_use}
    for run in runs:
        if parts := run.document.held_parts - in_use:
            noun = "column" if isinstance(run.document.data, TableSource) else "field"
            columns = sorted(f"the {noun} {name}" for digest, name in parts if digest in digests)
            title = run.document.data.describe().title
            numbers.append(run.number)
            detail = f" ({_format_list(columns)})" if columns else ""
            descriptions.append(f"{run.name} uses {title}{detail}")
    return EndedRunData(tuple(numbers), "; ".join(descriptions)) if numbers else None


def _format_list(parts: Sequence[str]) -> str:
    more = [f"{len(parts) - _MAX_LISTED:,} more"] if len(parts) > _MAX_LISTED else []
    return ", ".join([*parts[:_MAX_LISTED], *more])


def without_keep_all(runs: Sequence[SavedRun]) -> list[SavedRun]:
    """Clear `keep_all` in every source, so that the next save leaves out unused data."""
    return map_sources(
        runs, lambda x: replace(x, keep_all=False) if isinstance(x, EmbeddedSource) else x
    )


def _parts_in_use(runs: Sequence[SavedRun]) -> set[tuple[str, str]]:
    return {part for run in runs for part in run.document.held_parts}


def _without_replaced_data(run: SavedRun, in_use: set[tuple[str, str]]) -> SavedRun:
    """Cut a run's log to begin after its last step on replaced data, which cannot be replayed."""
    if (log := run.log) is None:
        return run
    edits = [
        count for count, event in enumerate(log.events, 1) if isinstance(event.action, Document)
    ]
    for document, replaced_at in reversed(list(zip(log.documents(), edits, strict=False))):
        keeps_all = isinstance(document.data, EmbeddedSource) and document.data.keep_all
        if not (keeps_all or document.trained_parts <= in_use):
            return run.without_first_events(replaced_at)
    return run


def _without_unused_fields(runs: Sequence[SavedRun]) -> list[SavedRun]:
    """Leave out the fields that no run uses. All sources of some data keep the same ones.

    Otherwise a replay would take an Input that was added for a change of the data.
    """
    used: dict[str | None, set[str]] = defaultdict(set)
    for run in runs:
        used[run.document.data.embedded_key()] |= run.document.picked_fields
        for document in run.log.documents() if run.log else ():
            used[document.data.embedded_key()] |= document.trained_fields
    return map_sources(runs, lambda source: source.with_only_fields(used[source.embedded_key()]))


def _sources(runs: Sequence[SavedRun]) -> Iterator[Source]:
    for run in runs:
        yield run.document.data
        if run.log:
            yield from (document.data for document in run.log.documents())


def map_sources(runs: Sequence[SavedRun], change: Callable[[Source], Source]) -> list[SavedRun]:
    """Apply `change` to the source of every document in the runs and their logs."""

    def update(document: Document) -> Document:
        return replace(document, data=change(document.data))

    return [
        replace(run, document=update(run.document), log=run.log and run.log.map_documents(update))
        for run in runs
    ]
