"""Load Weights, and its question about a file that only partly fits."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from playground.api.project import Project
from playground.app.controller import RunController
from playground.app.dialogs import Dialogs, Question
from playground.text import format_count
from playground.training.matching import WeightsMatch
from playground.worker.protocol import Failure

_MAX_LISTED = 15


def load_weights(
    run: RunController, dialogs: Dialogs, announce: Callable[[str], object], path: Path
) -> None:
    """Load a file that fits. Of any other, list what does not, and offer to load the rest."""

    def load(in_part: bool) -> None:
        on_failure = refuse if in_part else compare
        run.request(Project.load_weights, path, in_part, on_result=loaded, on_failure=on_failure)

    def loaded(match: WeightsMatch) -> None:
        run.mark_modified()
        what = (
            f"{format_count(len(match.fitting), 'tensor')} from"
            if match.problems
            else "the weights in"
        )
        announce(f"Loaded {what} {path.name}.")

    def compare(failure: Failure) -> None:
        run.request(Project.match_weights, path, on_result=partial(ask, failure), on_failure=refuse)

    def ask(failure: Failure, match: WeightsMatch) -> None:
        if not (match.fitting and match.problems):
            refuse(failure)
            return
        text = f"Only part of {path.name} fits. Load {format_count(len(match.fitting), 'tensor')}?"
        lines = "\n".join(match.describe_problems(_MAX_LISTED))
        detail = f"The network's other weights would stay as they are.\n\n{lines}"
        answers = {"Load What Fits": partial(load, True)}
        dialogs.ask(Question(text, detail, answers, defaults_to_cancel=True))

    def refuse(failure: Failure) -> None:
        dialogs.show_message("The weights could not be loaded.", failure.message)

    load(False)
