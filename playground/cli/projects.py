"""The commands that describe projects."""

from argparse import Namespace
from dataclasses import asdict, replace

from playground.cli.report import Report, format_table, print_notice
from playground.layers import format_shape
from playground.lessons.format import built_in, read_lesson
from playground.model.document import Document, ExtraEntry
from playground.model.named_settings import named_settings
from playground.model.planning.limits import describe_memory, format_bytes
from playground.model.planning.planner import make_plan
from playground.project import examples, open_project
from playground.schema import format_value
from playground.text import elide, format_count


def warn_of_unused_data(unused_data: str) -> None:
    if unused_data:
        print_notice(
            f"This project holds data that no run uses: {unused_data}. Before you share it, "
            "remove that with: playground train PROJECT --steps 0 --remove-unused-data "
            "--save PROJECT"
        )


def list_examples(args: Namespace) -> Report:
    rows = [(name, examples.load(name).description) for name in examples.names()]
    listed = [{"name": name, "description": description} for name, description in rows]
    return Report(format_table(rows, "<<"), {"examples": listed})


def list_lessons(args: Namespace) -> Report:
    lessons = [read_lesson(args.file)] if args.file else built_in()
    rows = [(x.title, format_count(len(x.steps), "step"), str(x.path)) for x in lessons]
    listed = [
        {"title": x.title, "summary": x.summary, "steps": [step.title for step in x.steps]}
        | ({} if args.file else {"file": str(x.path)})
        for x in lessons
    ]
    return Report(format_table(rows, "<><"), {"lessons": listed})


def _describe_extra(entry: ExtraEntry) -> str:
    if entry.alias_of is not None:
        return f"{entry.name} is a second name of {entry.alias_of}."
    return f"{entry.name} ({format_shape(entry.shape)}) is kept with the weights, but not used."


def _list_settings(document: Document) -> Report:
    settings = named_settings(document)
    rows = [
        (name, elide(format_value(x.value), 40), x.setting.expected) for name, x in settings.items()
    ]
    lines = format_table([("Name", "Value", "Takes"), *rows], "<<<")
    return Report(lines, {"settings": {name: x.value for name, x in settings.items()}})


def summary(args: Namespace) -> Report:
    project = open_project(args.project)
    if args.settings:
        return _list_settings(project.document)
    warn_of_unused_data(project.unused_data)
    plan, step = make_plan(project.document), project.state.position.step
    layers = [layer for path, layer in plan.nodes.items() if len(path) == 1]
    # Training that continues from a file keeps the file's runs in memory.
    loaded_bytes = sum(run.state.size for run in project.runs)
    memory = replace(plan.memory, checkpoints=plan.memory.checkpoints + loaded_bytes)
    rows: list[tuple[str, ...]] = [
        ("Layer", "Kind", "Output", "Parameters", "Multiply-adds", "Memory", "")
    ]
    for layer in layers:
        shapes = ", ".join(f"{p.name} {format_shape(p.shape)}" for p in layer.parameter_specs())
        cost = layer.cost
        counts = (f"{n:,}" if n else "" for n in (cost.parameters, cost.multiply_adds))
        output = format_shape(layer.output.shape)
        rows.append(
            (
                layer.node.name,
                layer.caption,
                output,
                *counts,
                format_bytes(cost.memory) if cost.memory else "",
                shapes,
            )
        )
    lines = [
        *format_table(rows, "<<<>>><"),
        "",
        f"{plan.parameter_count:,} parameters, at step {step:,}.",
        *map(_describe_extra, plan.extra_state),
        f"{plan.cost.multiply_adds:,} multiply-adds for a sample, and about "
        f"{format_bytes(memory.total)} to train.",
        describe_memory(memory),
        f"Data: {plan.data.credit}",
        *(f"{'Problem' if p.blocking else 'Note'}: {p.message}" for p in plan.problems),
    ]
    content = {
        "layers": [
            {"name": layer.node.name, "kind": layer.node.layer.kind, "shape": layer.output.shape}
            for layer in layers
        ],
        "parameters": [{"name": spec.name, "shape": spec.shape} for spec in plan.parameters],
        "extra_state": [asdict(entry) for entry in plan.extra_state],
        "parameter_count": plan.parameter_count,
        "multiply_adds": plan.cost.multiply_adds,
        "memory": memory.total,
        "memory_parts": asdict(memory),
        "problems": [{"message": p.message, "blocking": p.blocking} for p in plan.problems],
        "data": plan.document.data.kind,
        "step": step,
    }
    return Report(lines, content)
