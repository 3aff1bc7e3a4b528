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


def export(args: Namespace) -> Report:
    options, project = Options(args.to, args.notebook, args.distributed), open_project(args.project)
    trainer, file = Trainer(project.document, project.state), args.output / options.main_file
    if (present := in_the_way(args.output, trainer.plan, options)) and not args.force:
        raise UserError(
            f"{present[0]} already exists, and has been edited or is not from an export. "
            "Choose another folder, or add --force to replace it."
        )
    export_project(args.output, trainer.plan, weights := trainer.weights(), options)
    step, beside = trainer.position.step, " and the data beside it" * (options.target != ONNX)
    which = f"the weights of step {step:,}" if step else "the weights of step 0"
    lines = [f"Wrote {file}, with {which}{beside}."]
    content = {"model" if options.target == ONNX else "script": str(file), "step": step}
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
    return Report(
        [*lines, *_table(found), found.message], content, int(found.outcome is Outcome.DIFFERS)
    )


def _table(found: Verification) -> list[str]:
    rows = [(x.what, f"{x.largest:.1e}", f"{x.allowed:.1e}", x.layer) for x in found.differences]
    return table([("", "Largest difference", "Allowed", ""), *rows], "<>><") if rows else []
