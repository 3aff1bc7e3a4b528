"""A plan as a training script. It uses only the API that the engine shares with PyTorch."""

from playground.export import classes, syntax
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
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

# isort: split
import engine as t
from engine import nn, optim

HERE = Path(__file__).resolve().parent
BATCH_SIZE = {batch_size}
EPOCHS = {epochs}'''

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
def train(net, criterion, optimizer, x, y):
    """Go through the samples once, in a random order, and return the mean loss."""
    net.train()
    total = 0.0
    for batch in t.randperm(len(x)).split(BATCH_SIZE):
        optimizer.zero_grad()
        loss = criterion(net(x[batch]), y[batch])
        loss.backward()
        optimizer.step()
        total += loss.item() * len(batch)
    return total / len(x)'''

_TEST_CLASSIFIER = '''\
def evaluate(net, criterion, x, y):
    """Print the mean loss and the accuracy."""
    net.eval()
    total, correct = 0.0, 0
    with t.no_grad():
        for batch in t.arange(len(x)).split(BATCH_SIZE):
            scores = net(x[batch])
            total += criterion(scores, y[batch]).item() * len(batch)
            correct += (scores.argmax(dim=1) == y[batch]).sum().item()
    print(f"test loss {total / len(x):.4g}, accuracy {correct / len(x):.1%}")'''

_TEST_REGRESSOR = '''\
def evaluate(net, criterion, x, y):
    """Print the mean loss."""
    net.eval()
    total = 0.0
    with t.no_grad():
        for batch in t.arange(len(x)).split(BATCH_SIZE):
            total += criterion(net(x[batch]), y[batch]).item() * len(batch)
    print(f"test loss {total / len(x):.4g}")'''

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
{criterion}
{optimizer}

    print("before training:", end=" ")
    evaluate(net, criterion, x_test, y_test)
    for epoch in range(1, args.epochs + 1):
        loss = train(net, criterion, optimizer, x_train, y_train)
        print(f"epoch {{epoch}}: train loss {{loss:.4g}},", end=" ")
        evaluate(net, criterion, x_test, y_test)


if __name__ == "__main__":
    main()
"""


def generate(plan: Plan) -> str:
    """The script's source; a `UserError` if the graph is unfinished. It reads no data."""
    program = plan.finished()
    sections = (
        _header(plan),
        classes.generate(program.network),
        _loading(plan, program),
        _TRAIN,
        _TEST_CLASSIFIER if plan.classifies else _TEST_REGRESSOR,
        _main(plan, program),
    )
    return "\n\n\n".join(sections)


def _header(plan: Plan) -> str:
    about = syntax.prose([*plan.document.description.splitlines(), f"Data: {plan.data.credit}"])
    return _HEADER.format(about=about, script=SCRIPT_FILE, **plan.document.training.values())


def _loading(plan: Plan, program: Program) -> str:
    mean, std = plan.data.mean, plan.data.std
    inputs = ("x_train", "x_test")
    if (mean, std) == (0, 1):
        lines = [f'{x} = data["{x}"].astype(np.float32)' for x in inputs]
    else:
        # The same arithmetic as `Dataset.prepare`, so that the results agree to the last bit.
        lines = [
            f"mean, std = {mean!r}, {std!r}  # of the training set",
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
    optimizer = plan.document.optimizer.call()
    return _MAIN.format(
        seed=plan.document.training.seed,
        criterion=syntax.construction("criterion", "nn", program.loss.call, 1),
        optimizer=syntax.construction("optimizer", "optim", optimizer, 1, "net.parameters()"),
    )
