"""The `export` command."""

from argparse import Namespace
from dataclasses import asdict

from playground.api.project import Project
from playground.cli.report import Report, format_table
from playground.errors import UserError
from playground.interop.export.folder import conflicting_files
from playground.interop.export.options import ONNX, ExportOptions
from playground.interop.verification.compare import Verification, VerificationStatus
from playground.training.records import finite_or_none
from playground.training.work import run_to_end

_STATUS = {
    VerificationStatus.VERIFIED: 0,
    VerificationStatus.DIFFERS: 1,
    VerificationStatus.NOT_VERIFIED: 3,
}


def export(args: Namespace) -> Report:
    options, project = (
        ExportOptions(args.to, args.notebook, args.distributed),
        Project.open_model(args.project),
    )
    file = args.output / options.main_file
    conflicts = conflicting_files(args.output, project.plan, options, project.path)
    if conflicts and not args.force:
        raise UserError(
            f"{conflicts[0]} already exists, and has been edited or is not from an export. "
            "Choose another folder, or add --force to replace it."
        )
    result = run_to_end(project.export(args.output, options))
    step, cleanup = result.step, result.cleanup
    data = "" if options.target == ONNX else " and the data beside it"
    lines = [f"Wrote {file}, with the weights of step {step:,}{data}.", *cleanup.messages()]
    content = {"model" if options.target == ONNX else "script": str(file), "step": step}
    content["earlier_files"] = asdict(cleanup)
    if not args.verify:
        return Report(lines, content)
    verification = result.verify()
    differences = [
        asdict(x) | {"largest": finite_or_none(x.largest)} for x in verification.differences
    ]
    summary = {
        "outcome": verification.outcome.value,
        "message": verification.message,
        "layer": verification.layer or None,
    }
    content["verification"] = summary | {"differences": differences}
    return Report(
        [*lines, *_table(verification), verification.message],
        content,
        _STATUS[verification.outcome],
    )


def _table(verification: Verification) -> list[str]:
    rows = [
        (x.what, f"{x.largest:.1e}", f"{x.allowed:.1e}", x.layer) for x in verification.differences
    ]
    return format_table([("", "Largest difference", "Allowed", ""), *rows], "<>><") if rows else []
