"""A plan as a training script. It uses only the API that the engine shares with PyTorch."""

import inspect

from playground.export import classes, symbols, syntax
from playground.model import helpers
from playground.model.calls import Call
from playground.model.layers import Use
from playground.model.plan import Plan, Program

SCRIPT_FILE = "model.py"
WEIGHTS_FILE = "weights.safetensors"
DATA_FILE = "data.npz"

_HEADER = '''\
"""A network from Network Playground, and the loop that trains it.

{about}

Train it from scratch, or score the weights that were exported with it:

    python {script}
    python {script} --trained --epochs 0
"""

import argparse
{imports}from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

# isort: split
import engine as t
from engine import nn, optim

HERE = Path(__file__).resolve().parent
BATCH_SIZE = {batch_size}
EPOCHS = {epochs}{schedule}'''

_LOADING = '''\
def load_data():
    """Return x_train, y_train, x_test and y_test, ready for the network."""
    with np.load(HERE / "{data}") as data:
{lines}
    return tuple(t.from_numpy(array) for array in (x_train, y_train, x_test, y_test))


def load_weights(net):
    """Give the network the weights that it had when it was exported."""
    arrays = load_file(HERE / "{weights}")
    net.load_state_dict({{name: t.from_numpy(array) for name, array in arrays.items()}})'''

_TRAIN = '''\
def train(net, criterion, optimizer{scheduler}, x, y):
    """Go through the samples once, in a random order, and return the mean loss."""
    net.train()
    total = 0.0
    for batch in batches(t.randperm(len(x))):
{batch}
        optimizer.zero_grad()
        outputs = net(inputs)
{step}
        total += loss.item() * len(batch)
    return total / len(x)'''

_BATCHES = '''\
def batches(order):
    """A lone last sample joins the batch before it, as BatchNorm needs at least two."""
    parts = list(order.split(BATCH_SIZE))
    if len(parts) > 1 and len(parts[-1]) == 1 < BATCH_SIZE:
        parts[-2:] = [t.cat(parts[-2:])]
    return parts'''

_TEST_CLASSIFIER = '''\
def evaluate(net, criterion, x, y):
    """Print the mean loss and the accuracy."""
    net.eval()
    total, correct = 0.0, 0
    with t.no_grad():
        for batch in batches(t.arange(len(x))):
            outputs, targets = net(x[batch]), y[batch]
{loss}
            total += loss.item() * len(batch)
            correct += ({chosen} == targets).sum().item()
    print(f"test loss {{total / len(x):.4g}}, accuracy {{correct / y.numel():.1%}}")'''

_TEST_REGRESSOR = '''\
def evaluate(net, criterion, x, y):
    """Print the mean loss."""
    net.eval()
    total = 0.0
    with t.no_grad():
        for batch in batches(t.arange(len(x))):
            outputs, targets = net(x[batch]), y[batch]
{loss}
            total += loss.item() * len(batch)
    print(f"test loss {{total / len(x):.4g}}")'''

_MAIN = """\
def main():
    parser = argparse.ArgumentParser(description="Train the network.")
    parser.add_argument("--epochs", type=int, default=EPOCHS, help="how long to train")
    parser.add_argument("--trained", action="store_true", help="use exported weights")
    args = parser.parse_args()

    t.manual_seed({seed})
    x_train, y_train, x_test, y_test = load_data()
    net = Net()
    if args.trained:
        load_weights(net)
{constructions}

    print("before training:", end=" ")
    evaluate(net, criterion, x_test, y_test)
    for epoch in range(1, args.epochs + 1):
        loss = train(net, criterion, optimizer{scheduler}, x_train, y_train)
        print(f"epoch {{epoch}}: train loss {{loss:.4g}},", end=" ")
        evaluate(net, criterion, x_test, y_test)


if __name__ == "__main__":
    main()
"""


def generate(plan: Plan) -> str:
    """The script's source; a `UserError` if the graph is unfinished. It reads no data."""
    program, used = plan.finished(), set[str]()
    network = classes.generate(program.network, used)
    used |= {"vary"} if plan.data.flip or plan.data.shift else set()
    functions = [getattr(helpers, name) for name in sorted(used - {"t", "nn"})]
    sources = [inspect.getsource(function).rstrip() for function in functions]
    sections = (
        _header(plan, callables=any("Callable" in source for source in sources)),
        *sources,
        network,
        _loading(plan, program),
        _BATCHES,
        _train(plan, program),
        _evaluate(plan, program),
        _main(plan, program),
    )
    return "\n\n\n".join(sections)


def _scheduler(plan: Plan) -> Call | None:
    return plan.document.schedule.call(plan.document.optimizer.rate, plan.schedule_length)


def _header(plan: Plan, callables: bool) -> str:
    about = syntax.prose([*plan.document.description.splitlines(), f"Data: {plan.data.credit}"])
    length = f"\nSCHEDULE_STEPS = {plan.schedule_length}  # after these, the last rate holds"
    return _HEADER.format(
        about=about,
        script=SCRIPT_FILE,
        imports="from collections.abc import Callable\n" * callables,
        schedule=length if _scheduler(plan) else "",
        **plan.document.training.values(),
    )


def _use(program: Program) -> Use:
    return Use(symbols.named("criterion"), symbols.namespace(set()), program.loss.inputs)


def _loss(program: Program, depth: int) -> str:
    loss = program.criterion.apply(_use(program), *map(symbols.named, ("outputs", "targets")))
    return syntax.assignment("loss = ", symbols.code_of(loss), depth)


def _train(plan: Plan, program: Program) -> str:
    training, lines = plan.document.training, ["loss.backward()"]
    if training.l1:
        lines = [
            "penalty = sum(p.abs().sum() for p in net.parameters() if p.requires_grad)",
            f"(loss + {training.l1!r} * penalty).backward()",
        ]
    for name, limit in (("value", training.clip_value), ("norm", training.clip_norm)):
        if limit is not None:
            lines.append(f"nn.utils.clip_grad_{name}_(net.parameters(), {limit!r})")
    lines.append("optimizer.step()")
    if scheduled := _scheduler(plan) is not None:
        lines += ["if scheduler.last_epoch + 1 < SCHEDULE_STEPS:", "    scheduler.step()"]
    step = "\n".join([_loss(program, 2), *(syntax.statement(line, 2) for line in lines)])
    data, batch = plan.data, ["inputs, targets = x[batch], y[batch]"]
    if data.flip or data.shift:
        varied = "inputs = targets" if program.reconstructs else "inputs"
        batch.append(f"{varied} = vary(inputs, flip={data.flip}, shift={data.shift})")
    return _TRAIN.format(
        batch="\n".join(syntax.statement(line, 2) for line in batch),
        step=step,
        scheduler=", scheduler" * scheduled,
    )


def _evaluate(plan: Plan, program: Program) -> str:
    chosen = symbols.code_of(program.criterion.choose(_use(program), symbols.named("outputs")))
    template = _TEST_CLASSIFIER if plan.classifies else _TEST_REGRESSOR
    return template.format(loss=_loss(program, 3), chosen=chosen)


def _loading(plan: Plan, program: Program) -> str:
    mean, std = plan.data.mean, plan.data.std
    inputs = ("x_train", "x_test")
    if (mean, std) == (0, 1):
        dtype = program.network.input.output.dtype
        lines = [f'{x} = data["{x}"].astype(np.{dtype})' for x in inputs]
    else:
        # The same arithmetic as `Description.prepare`, so that the results agree to the last bit.
        lines = [
            f"mean, std = {mean!r}, {std!r}",
            *(f'{x} = (data["{x}"].astype(np.float32) - mean) / std' for x in inputs),
        ]
    if program.reconstructs:
        lines.append("y_train, y_test = x_train, x_test  # the target is the input itself")
    else:
        lines.append('y_train, y_test = data["y_train"], data["y_test"]')
    body = "\n".join(syntax.statement(line, 2) for line in lines)
    return _LOADING.format(data=DATA_FILE, weights=WEIGHTS_FILE, lines=body)


def _main(plan: Plan, program: Program) -> str:
    assert program.loss.call is not None
    made = {
        "criterion": syntax.construction(program.loss.call),
        "optimizer": syntax.construction(plan.document.optimizer.call(), "net.parameters()"),
    }
    if scheduler := _scheduler(plan):
        made["scheduler"] = syntax.construction(scheduler, "optimizer")
    return _MAIN.format(
        seed=plan.document.training.seed,
        constructions="\n".join(syntax.assignment(f"{k} = ", code, 1) for k, code in made.items()),
        scheduler=", scheduler" if scheduler else "",
    )
