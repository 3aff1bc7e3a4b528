"""The `sample` command."""

from argparse import Namespace
from functools import partial

from playground.api.project import Project
from playground.cli.outputs import check_output
from playground.cli.report import Report, print_notice, progress_bar
from playground.text import format_count
from playground.training.work import run_to_end


def sample(args: Namespace) -> Report:
    project = Project.open_model(args.project)
    check_output(args.output, [project.path], replaceable=args.force)
    with progress_bar() as progress:
        work = project.sample(args.count, args.output, args.seed)
        result = run_to_end(work, partial(progress, "Sampling"))
    print_notice(*result.notes)
    content = {"samples": result.count, "output": str(result.path), "notes": result.notes}
    return Report([f"Wrote {format_count(result.count, 'sample')} to {result.path}."], content)
