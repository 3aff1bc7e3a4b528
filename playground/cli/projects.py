"""The commands that work on a project."""

import sys
import time
from argparse import Namespace
from dataclasses import replace

from tqdm import tqdm

from playground.cli import data
from playground.cli.report import Report, finite, table
from playground.errors import UserError
from playground.export.weights import read_weights
from playground.model.budget import format_bytes
from playground.model.document import Document
from playground.model.layers import format_shape
from playground.model.planner import make_plan
from playground.model.starter import starter
from playground.project import Project, check_savable, examples, open_project, save_project
from playground.training.log import Stored
from playground.training.run import Run


def list_examples(args: Namespace) -> Report:
    rows = [(name, examples.load(name).description) for name in examples.names()]
    listed = [{"name": name, "description": description} for name, description in rows]
    return Report(table(rows, "<<"), {"examples": listed})


def summary(args: Namespace) -> Report:
    project = open_project(args.project)
    plan, step = make_plan(project.document), project.state.position.step
    layers = [each for path, each in plan.steps.items() if len(path) == 1]
    rows: list[tuple[str, ...]] = [
        ("Layer", "Kind", "Output", "Parameters", "Multiply-adds", "Memory", "")
    ]
    for layer in layers:
        shapes = ", ".join(f"{p.name} {format_shape(p.shape)}" for p in layer.specs())
        cost = layer.cost
        counts = (f"{n:,}" if n else "" for n in (cost.parameters, cost.multiply_adds))
        output = format_shape(layer.output.shape)
        rows.append(
            (
                layer.node.name,
                layer.node.layer.caption(),
                output,
                *counts,
                format_bytes(cost.memory) if cost.memory else "",
                shapes,
            )
        )
    lines = [
        *table(rows, "<<<>>><"),
        "",
        f"{plan.parameter_count:,} parameters, at step {step:,}.",
        f"{plan.cost.multiply_adds:,} multiply-adds for a sample, and about "
        f"{format_bytes(plan.cost.memory)} to train.",
        f"Data: {plan.data.credit}",
        *(f"{'Problem' if p.blocking else 'Note'}: {p.message}" for p in plan.problems),
    ]
    content = {
        "layers": [
            {"name": each.node.name, "kind": each.node.layer.kind, "shape": each.output.shape}
            for each in layers
        ],
        "parameters": [{"name": spec.name, "shape": spec.shape} for spec in plan.parameters],
        "parameter_count": plan.parameter_count,
        "multiply_adds": plan.cost.multiply_adds,
        "memory": plan.cost.memory,
        "problems": [{"message": p.message, "blocking": p.blocking} for p in plan.problems],
        "data": plan.document.data.kind,
        "step": step,
    }
    return Report(lines, content)


def _to_train(args: Namespace) -> tuple[Project, Document]:
    """The project, and the document to go on with."""
    project = None if args.project is None else open_project(args.project)
    if args.data is not None:
        source = data.load(args, project.document.data if project else None)
        project = project or Project([Stored(starter(source))])
        return project, replace(project.document, data=source)
    if project is None:
        raise UserError("Name a project or an example to train, or give --data.")
    if args.target or args.ignore or args.task:
        raise UserError("--target, --ignore and --task go with --data.")
    return project, project.document


def train(args: Namespace) -> Report:
    if args.save:
        check_savable(args.save)
    project, document = _to_train(args)
    if args.seed is not None:
        document = replace(document, training=replace(document.training, seed=args.seed))
    run = Run(project.runs[0], args.device)
    run.edit(make_plan(document))
    if args.weights:
        run.act(read_weights(args.weights))
    trainer = run.trainer
    trainer.plan.finished()
    epochs = document.training.epochs if args.epochs is None else args.epochs
    seconds = _run_steps(run, trainer.steps_for(epochs) if args.steps is None else args.steps)
    scores = trainer.evaluate()
    if args.save:
        save_project(args.save, run.stored(), *project.runs[1:])

    step, train_loss = trainer.position.step, trainer.train_loss()
    losses = {"train_loss": train_loss, "test_loss": scores.loss}
    shown = [f"{key.replace('_', ' ')} {x:.4g}" for key, x in losses.items() if x is not None]
    lines = [f"Step {step:,}: {', '.join([*shown, *scores.phrases()])} ({seconds:.1f} s)"]
    lines += map(str, run.findings)
    if args.save:
        lines.append(f"Saved {args.save}")
    figures = losses | {"test_accuracy": scores.accuracy, "baseline_accuracy": scores.baseline}
    errors = [
        {"name": each.name, "rmse": finite(each.value), "baseline_rmse": finite(each.baseline)}
        for each in scores.errors
    ]
    content = {"step": step, **{key: finite(x) for key, x in figures.items()}}
    findings = [
        {"kind": each.ailment.name.lower(), "layer": trainer.plan.name(each.path)}
        | {"step": each.step, "evidence": each.evidence, "advice": each.advice}
        for each in run.findings
    ]
    return Report(lines, content | {"errors": errors, "findings": findings, "seconds": seconds})


def _run_steps(run: Run, steps: int) -> float:
    """Train behind a progress bar, which appears once the wait is noticeable. Returns seconds."""
    start, trainer, told = time.perf_counter(), run.trainer, set()
    with tqdm(total=steps, desc="Training", unit="step", delay=0.5, leave=False) as bar:
        for _ in range(steps):
            run.step()
            for each in run.findings:
                if (each.ailment, each.path) not in told:
                    told.add((each.ailment, each.path))
                    bar.write(f"Step {each.step:,}: {each.title}. {each.evidence}", sys.stderr)
            if trainer.loss is not None:
                bar.set_postfix_str(f"loss {trainer.loss:#.4g}", refresh=False)
            bar.update()
    run.finish()
    return time.perf_counter() - start
