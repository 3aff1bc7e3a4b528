"""Helpers that run the parts of a generated script, on the engine or on PyTorch."""

import os
import warnings

from playground.interop.export.folder import export_in_steps
from playground.interop.export.options import ENGINE, ExportOptions
from playground.interop.export.script import TrainingScript
from playground.interop.predictions import predict_in_steps
from playground.training.work import run_to_end


def export_project(*args):
    return run_to_end(export_in_steps(*args))


def predict_file(*args):
    return run_to_end(predict_in_steps(*args))


def generate(plan, target=ENGINE, **options):
    return TrainingScript(plan, ExportOptions(target, **options)).text


def load_script(trainer, library):
    """The script's namespace, and its network with the trainer's weights."""
    script = {"__file__": "model.py", "__name__": "model"}
    exec(generate(trainer.plan, library.__name__), script)
    with warnings.catch_warnings(action="ignore"):
        net = script["Net"]()
    net.load_state_dict({name: library.tensor(x) for name, x in trainer.runtime.weights().items()})
    return script, net


def constructions(script, net):
    """The script's loss and optimizer, and its scheduler if it has one."""
    return script["set_up_training"](net)


def train_epoch(script, net, training, x, y):
    """Run the script's own loop with the result of `constructions`. Returns the mean loss."""
    return script["train"](net, training, x, y, "cpu")


def shadow(monkeypatch, folder, package, code):
    """Make processes that start from now on import this code in place of an installed package."""
    folder.mkdir(exist_ok=True)
    (folder / f"{package}.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
