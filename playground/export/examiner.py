"""Runs an export's files in a process of their own, and keeps what they compute.

    python examiner.py TARGET FOLDER QUESTION.npz ANSWER.npz

It imports nothing of the app's, so that the files are seen to stand alone.
"""

import ast
import importlib
import os
import sys
import threading
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

STEPS = 3
_DUST = 1e-11
Found = dict[str, Any]


def without_dropout(net: Any) -> Any:
    for module in net.modules():
        if type(module).__name__.startswith("Dropout"):
            module.p = 0.0
        elif isinstance(getattr(module, "dropout", None), int | float):
            module.dropout = 0.0
    return net


def sweep(net: Any) -> None:
    """Put back to 0 what only rounding has moved from it. L1 would take its sign for real."""
    for weight in net.parameters():
        weight.data.masked_fill_(weight.data.abs() < _DUST, 0)


def widened(tensor: Any) -> Any:
    return tensor.double() if tensor.is_floating_point() else tensor


def _array(tensor: Any) -> Any:
    return tensor.detach().numpy().copy()


def _load(path: Path, seen: Any = None) -> Found:
    """With `seen`, the value of each statement of each `forward` is passed through that."""
    tree = ast.parse(path.read_bytes(), path.name)
    for function in ast.walk(tree) if seen else ():
        if isinstance(function, ast.FunctionDef) and function.name == "forward":
            for line in function.body:
                if isinstance(line, ast.Assign | ast.Return) and line.value:
                    line.value = ast.Call(ast.Name("_seen", ast.Load()), [line.value], [])
    script = {"__name__": "model", "__file__": str(path), "_seen": seen}
    exec(compile(ast.fix_missing_locations(tree), path.name, "exec"), script)
    return script


def _trained(script: Found) -> Any:
    net = script["Net"]()
    script["load_weights"](net)
    return net


def _examine_script(target: str, folder: Path, rows: int, found: Found) -> None:
    library, script, layers = importlib.import_module(target), _load(folder / "model.py"), count()

    def seen(value: Any) -> Any:
        found[f"layer/{next(layers)}"] = _array(value)
        return value

    x, y = (each[:rows] for each in script["load_data"]()[:2])
    found |= {"inputs": _array(x), "targets": _array(y)}
    with library.no_grad():
        _trained(_load(folder / "model.py", seen)).double().eval()(widened(x))
        found["outputs"] = _array(_trained(script).double().eval()(widened(x)))
        _trained(script).eval()(x)  # It has to run as it is, too.
    net = without_dropout(_trained(script)).double()
    training, gradients = script["set_up_training"](net), dict[str, Any]()
    for name, weight in net.named_parameters():
        if weight.requires_grad:
            weight.register_hook(lambda x, name=name: gradients.update({name: _array(x)}))
    for step in range(STEPS):
        loss = script["train_step"](net, *training, widened(x), widened(y))
        sweep(net)
        if not step:
            found |= {"loss": loss} | {f"gradient/{name}": each for name, each in gradients.items()}
    found |= {f"weight/{name}": _array(each) for name, each in net.state_dict().items()}


def _examine_onnx(folder: Path, x: Any, names: list[str], found: Found) -> None:
    onnx, runtime = map(importlib.import_module, ("onnx", "onnxruntime"))
    runtime.set_default_logger_severity(4)

    def run(model: Any, wanted: list[str], rows: Any) -> Any:
        session = runtime.InferenceSession(
            model.SerializeToString(), providers=["CPUExecutionProvider"]
        )
        return session.run(wanted, {"input": rows})

    model = onnx.load(folder / "model.onnx")
    try:
        onnx.checker.check_model(model, full_check=True)
        (found["outputs"],), (found["alone"],) = (
            run(model, ["output"], x[:n]) for n in (len(x), 1)
        )
    finally:
        nodes, graph = list(model.graph.node), model.graph
        made = {name: at for at, node in enumerate(nodes) for name in node.output}
        # A model that cannot run to its end may still run as far as its fault.
        for upto in [len(names)] if "outputs" in found else range(1, len(names) + 1):
            del graph.node[:], graph.output[:], graph.value_info[:]
            graph.node.extend(nodes[: 1 + max(made[name] for name in names[:upto])])
            graph.output.extend(onnx.ValueInfoProto(name=name) for name in names[:upto])
            found |= {f"layer/{at}": each for at, each in enumerate(run(model, names[:upto], x))}


def _leave_with_parent(pipe: int) -> None:
    os.read(pipe, 1)
    os._exit(1)


def examine(target: str, folder: Path, x: Any, names: list[str]) -> Found:
    found: Found = {}
    try:
        if target == "onnx":
            _examine_onnx(folder, x, names, found)
        else:
            _examine_script(target, folder, len(x), found)
    except Exception as error:
        found["error"] = f"{type(error).__name__}: {error}"
    return found


def main() -> None:
    # On Windows, a library that looks at standard input waits while a thread reads it.
    pipe = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    threading.Thread(target=_leave_with_parent, args=(pipe,), daemon=True).start()
    target, folder, question, answer = sys.argv[1:]
    with np.load(question) as asked:
        np.savez(answer, **examine(target, Path(folder), asked["inputs"], asked["names"].tolist()))


if __name__ == "__main__":
    main()
