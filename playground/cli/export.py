"""The `export` command."""

from argparse import Namespace
from dataclasses import asdict

from playground.cli.report import Report, finite, table
from playground.errors import UserError
from playground.export.folder import export_project, in_the_way
from playground.export.options import ONNX, Options
from playground.export.verification import Outcome, Verification, verify
from playground.project import open_project
from playground.training.trainer import Trainer

_STATUS = {Outcome.VERIFIED: 0, Outcome.DIFFERS: 1, Outcome.NOT_VERIFIED: 3}


def export(args: Namespace) -> Report:
    options, project = Options(args.to, args.notebook, args.distributed), open_project(args.project)
    trainer, file = Trainer(project.document, project.state), args.output / options.main_file
    present = in_the_way(args.output, trainer.plan, options, project.path)
    if present and not args.force:
        raise UserError(
            f"{present[0]} already exists, and has been edited or is not from an export. "
            "Choose another folder, or add --force to replace it."
        )
    cleanup = export_project(args.output, trainer.plan, weights := trainer.weights(), options)
    step, beside = trainer.position.step, " and the data beside it" * (options.target != ONNX)
    which = f"the weights of step {step:,}" if step else "the weights of step 0"
    lines = [f"Wrote {file}, with {which}{beside}.", *cleanup.sentences()]
    content = {"model" if options.target == ONNX else "script": str(file), "step": step}
    content["earlier_files"] = asdict(cleanup)
    if not args.verify:
        return Report(lines, content)
    found = verify(args.output, trainer.plan, weights, options.target)
    differences = [asdict(x) | {"largest": finite(x.largest)} for x in found.differences]
    verification = {
        "outcome": found.outcome.value,
        "message": found.message,
        "layer": found.layer or None,
    }
    content["verification"] = verification | {"differences": differences}
    return Report([*lines, *_table(found), found.message], content, _STATUS[found.outcome])


def _table(found: Verification) -> list[str]:
    rows = [(x.what, f"{x.largest:.1e}", f"{x.allowed:.1e}", x.layer) for x in found.differences]
    return table([("", "Largest difference", "Allowed", ""), *rows], "<>><") if rows else []
