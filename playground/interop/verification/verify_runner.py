"""Runs an export's files in a process of their own, and keeps what they compute.

    python examiner.py TARGET FOLDER QUESTION.npz ANSWER.npz STAGE.txt

It imports nothing of the app's, so that the files are seen to stand alone.

The library first has to pass a self-test, whose results are known. So the answer can tell a fault
of the export (`ERROR`) from a reason why nothing can be said of it (`OBSTACLE`). STAGE.txt says
what the process is doing, in case it never answers.
"""

import ast
import importlib
import io
import json
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

STEPS = 3
_ROUNDING_NOISE = 1e-11
NamedValues = dict[str, Any]
ERROR, INCONCLUSIVE = "error", "obstacle"
ReportStage = Callable[[str], object]

_PACKAGES = {
    "engine": "the engine",
    "torch": "PyTorch",
    "safetensors": "safetensors",
    "pandas": "pandas",
    "PIL": "Pillow",
    "onnx": "ONNX",
    "onnxruntime": "ONNX Runtime",
}
_NO_MEMORY = re.compile(r"can't allocate memory|not enough memory|Failed to allocate|bad_alloc")
"""PyTorch and ONNX Runtime raise no `MemoryError`."""


class LibraryError(Exception):
    """A library is absent or broken, whatever the export is like."""


def disable_dropout(net: Any) -> Any:
    for module in net.modules():
        if type(module).__name__.startswith("Dropout"):
            module.p = 0.0
        elif isinstance(getattr(module, "dropout", None), int | float):
            module.dropout = 0.0
    return net


def zero_tiny_weights(net: Any) -> None:
    """Put back to 0 what only rounding has moved from it. L1 would take its sign for real."""
    for weight in net.parameters():
        weight.data.masked_fill_(weight.data.abs() < _ROUNDING_NOISE, 0)


def to_float64(tensor: Any) -> Any:
    return tensor.double() if tensor.is_floating_point() else tensor


def _to_numpy(tensor: Any) -> Any:
    return tensor.detach().numpy().copy()


def _load_script(path: Path, seen: Any = None) -> NamedValues:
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


def _trained_net(script: NamedValues) -> Any:
    net = script["Net"]()
    script["load_weights"](net)
    return net


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


@contextmanager
def _library_errors(package: str, doing: str, announce: ReportStage) -> Iterator[None]:
    """For work that involves nothing of the export, so that any failure is the package's."""
    title = _PACKAGES[package]
    announce(f"{doing} {title}")
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and error.name == package:
            name = "pillow" if package == "PIL" else package
            raise LibraryError(f"{title} is not installed. Run: pip install {name}") from error
        raise LibraryError(
            f"{title} does not work here. {doing.capitalize()} it failed with {_describe(error)}"
        ) from error


def _import(module: str, announce: ReportStage) -> Any:
    with _library_errors(module.partition(".")[0], "importing", announce):
        return importlib.import_module(module)


def _expect(actual: Any, expected: float) -> None:
    if not np.allclose(actual, expected):
        raise ArithmeticError(f"a small example gave {np.ravel(actual)[0]} instead of {expected}")


def _self_test_library(library: Any) -> None:
    """One step of SGD. Parts of PyTorch, such as its optimizers, load only at first use."""
    nn = library.nn
    for dtype in (np.float32, np.float64):
        x = library.from_numpy(np.ones((1, 1, 2, 2), dtype))
        kernel, weight = (
            nn.Parameter(library.from_numpy(np.full(shape, 2, dtype)))
            for shape in ((1, 1, 2, 2), (1, 1))
        )
        optimizer = library.optim.SGD([kernel, weight], lr=0.25)
        output = nn.functional.linear(nn.functional.conv2d(x, kernel).flatten(1), weight)
        output.sum().backward()
        optimizer.step()
        _expect(_to_numpy(output), 16)
        _expect(_to_numpy(kernel), 1.5)


def _self_test_model(onnx: Any, like: Any) -> Any:
    """A model that squares a number. A runtime that is too old for `like` refuses this too."""
    helper = onnx.helper
    x, y = (helper.make_tensor_value_info(name, 1, [1]) for name in ("input", "output"))
    graph = helper.make_graph([helper.make_node("Mul", ["input"] * 2, ["output"])], "x²", [x], [y])
    return helper.make_model(graph, opset_imports=like.opset_import, ir_version=like.ir_version)


def _run_script(
    target: str, folder: Path, rows: int, found: NamedValues, announce: ReportStage
) -> None:
    library, storage = _import(target, announce), _import("safetensors.numpy", announce)
    with _library_errors(target, "testing", announce):
        _self_test_library(library)
    with _library_errors("safetensors", "testing", announce):
        _expect(storage.load(storage.save({"x": np.ones(1)}))["x"], 1)
    announce("running model.py")
    script, layers = _load_script(folder / "model.py"), count()

    def seen(value: Any) -> Any:
        found[f"layer/{next(layers)}"] = _to_numpy(value)
        return value

    x, y = (each[:rows] for each in script["load_data"]()[:2])
    found |= {"inputs": _to_numpy(x), "targets": _to_numpy(y)}
    with library.no_grad():
        _trained_net(_load_script(folder / "model.py", seen)).double().eval()(to_float64(x))
        found["outputs"] = _to_numpy(_trained_net(script).double().eval()(to_float64(x)))
        _trained_net(script).eval()(x)  # It has to run as it is, too.
    net = disable_dropout(_trained_net(script)).double()
    training, gradients = script["set_up_training"](net), dict[str, Any]()
    for name, weight in net.named_parameters():
        if weight.requires_grad:
            weight.register_hook(lambda x, name=name: gradients.update({name: _to_numpy(x)}))
    for step in range(STEPS):
        loss = script["train_step"](net, *training, to_float64(x), to_float64(y))
        zero_tiny_weights(net)
        if not step:
            found |= {"loss": loss} | {f"gradient/{name}": each for name, each in gradients.items()}
    found |= {f"weight/{name}": _to_numpy(each) for name, each in net.state_dict().items()}


def _run_predict_and_notebook(
    folder: Path, question: NamedValues, found: NamedValues, announce: ReportStage
) -> None:
    """What people do with the files: `--predict`, and the notebook's cells but for the training."""
    if samples := str(question["samples"]):
        for package in ("pandas",) if samples.endswith(".csv") else ("PIL",):
            _import(package, announce)
        announce("running model.py --predict")
        printed, arguments = io.StringIO(), sys.argv
        try:
            sys.argv = ["model.py", "--predict", samples]
            with redirect_stdout(printed):
                _load_script(folder / "model.py")["main"]()
        finally:
            sys.argv = arguments
        found["predictions"] = printed.getvalue()
    if question["notebook"]:
        announce("running model.ipynb")
        cells, scope = json.loads((folder / "model.ipynb").read_bytes())["cells"], NamedValues()
        with chdir(folder), redirect_stdout(io.StringIO()):
            for cell in [each for each in cells if each["cell_type"] == "code"][:-1]:
                exec("".join(cell["source"]), scope)
        x = scope["load_data"]()[0][: len(question["inputs"])]
        found["notebook"] = _to_numpy(scope["net"].double().eval()(to_float64(x)))


def _run_onnx(
    folder: Path, x: Any, names: list[str], found: NamedValues, announce: ReportStage
) -> None:
    onnx, runtime = _import("onnx", announce), _import("onnxruntime", announce)

    def run(model: Any, wanted: list[str], rows: Any) -> Any:
        session = runtime.InferenceSession(
            model.SerializeToString(), providers=["CPUExecutionProvider"]
        )
        return session.run(wanted, {"input": rows})

    announce("reading model.onnx")
    model = onnx.load(folder / "model.onnx")
    with _library_errors("onnx", "testing", announce):
        onnx.checker.check_model(square := _self_test_model(onnx, model), full_check=True)
    with _library_errors("onnxruntime", "testing", announce):
        runtime.set_default_logger_severity(4)
        _expect(run(square, ["output"], np.full(1, 3, np.float32)), 9)
    announce("running model.onnx")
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


def _exit_with_parent(pipe: int) -> None:
    os.read(pipe, 1)
    os._exit(1)


def _environment_problem(error: BaseException) -> str | None:
    """Why the check could not go on, if the export is not to blame for this error."""
    if isinstance(error, LibraryError):
        return str(error)
    if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
        return "there is not enough memory to run the export."
    if isinstance(error, AttributeError) and re.match(r"module 'torch[.']", str(error)):
        return f"this version of PyTorch lacks {error.name}. Run: pip install --upgrade torch"
    # A file that is absent is one of the export's. A shared library that is gives a plain OSError.
    if isinstance(error, ImportError | OSError) and not isinstance(error, FileNotFoundError):
        return f"something that the export needs does not work here. {_describe(error)}"
    return None


def run_export(
    target: str, folder: Path, question: NamedValues, announce: ReportStage = lambda stage: None
) -> NamedValues:
    """The question has `inputs`, the layers' `names`, and what `_examine_uses` needs."""
    found: NamedValues = {}
    x, names = question["inputs"], [str(each) for each in question["names"]]
    try:
        if target == "onnx":
            _run_onnx(folder, x, names, found, announce)
        else:
            _run_script(target, folder, len(x), found, announce)
            _run_predict_and_notebook(folder, question, found, announce)
    except (Exception, SystemExit) as error:
        if obstacle := _environment_problem(error):
            return {INCONCLUSIVE: obstacle}
        found[ERROR] = _describe(error)
    return found


def main() -> None:
    sys.dont_write_bytecode = True  # The export's folder stays as it was written.
    # On Windows, a library that looks at standard input waits while a thread reads it.
    pipe = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    threading.Thread(target=_exit_with_parent, args=(pipe,), daemon=True).start()
    target, (folder, question, answer, stage) = sys.argv[1], map(Path, sys.argv[2:])
    with np.load(question) as asked:
        found = run_export(target, folder, dict(asked), stage.write_text)
    stage.write_text("writing its results")
    np.savez(answer, **found)
    # A library that crashes or hangs as it is unloaded would spoil a finished check.
    os._exit(0)


if __name__ == "__main__":
    main()
