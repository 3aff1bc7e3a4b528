"""The part of `train` that deals with pretrained weights."""

from argparse import Namespace

from playground.api.project import Project
from playground.cli.report import print_notice
from playground.data import Source
from playground.errors import UserError
from playground.model.document import Document
from playground.model.presets.fine_tuning import describe_misfit, fit_pretrained, freeze_backbone

_MAX_LISTED = 300


def check_flags(args: Namespace) -> None:
    if args.partial and not args.weights:
        raise UserError("--partial goes with --weights.")
    if args.from_scratch and (args.weights or args.freeze):
        raise UserError("--from-scratch goes with neither --weights nor --freeze.")


def fitted_document(document: Document, source: Source) -> Document:
    """Give a pretrained network other data, and say what that changes."""
    if (fitted := fit_pretrained(document, source)) is None:
        raise UserError(describe_misfit(document, source))
    if fitted.changes:
        print_notice(fitted.describe_changes())
    return fitted.document


def apply_flags(project: Project, args: Namespace) -> None:
    """Choose the weights to start from, and which of them learn."""
    if args.from_scratch:
        project.reset(from_scratch=True)
    if args.weights:
        _load_weights(project, args)
    if args.freeze:
        _freeze(project)


def _load_weights(project: Project, args: Namespace) -> None:
    try:
        match = project.load_weights(args.weights, args.partial)
    except UserError as error:
        # If the file cannot be read, this raises the same error again.
        if count := len(project.match_weights(args.weights).fitting):
            raise UserError(f"{error} Add --partial to load the {count:,} that fit.") from None
        raise
    if match.problems:
        print_notice(f"Loaded {len(match.fitting):,} tensors from {args.weights.name}. Left out:")
        print_notice(*match.describe_problems(_MAX_LISTED), prefix="  ")


def _freeze(project: Project) -> None:
    """Freeze every layer that has pretrained weights, apart from the head."""
    run = project.session.run
    if not (run.is_pretrained or run.end.step):
        raise UserError("--freeze needs trained weights. Import some, or give --weights.")
    fresh = {spec.path for spec, slot in run.trainer.runtime.slots.items() if not slot.is_trained}
    project.edit(freeze_backbone(project.plan, fresh))
