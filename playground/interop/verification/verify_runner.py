"""Runs an export's files in a separate process, and saves what they compute.

    python verify_runner.py TARGET FOLDER REQUEST.npz RESULTS.npz STAGE.txt

It imports nothing from the app, which proves that the files work without it.

Each library must first pass a self-test with known results. That separates an error in the export
(`ERROR`) from a problem with the environment (`INCONCLUSIVE`). STAGE.txt says what the process is
doing, in case it crashes or hangs.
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
from functools import reduce
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

STEPS = 3
_ROUNDING_NOISE = 1e-11
NamedValues = dict[str, Any]
ERROR, INCONCLUSIVE = "error", "inconclusive"
ReportStage = Callable[[str], object]
"""Called with a description of what the process is about to do."""

_PACKAGES = {
    "engine": "the engine",
    "torch": "PyTorch",
    "safetensors": "safetensors",
    "pandas": "pandas",
    "PIL": "Pillow",
    "onnx": "ONNX",
    "onnxruntime": "ONNX Runtime",
}
_GRAPH_CLASS = re.compile(r"Net|.*Block\d*")
"""Matches the classes whose methods, after `__init__`, have a statement for each layer."""
_NO_MEMORY = re.compile(r"can't allocate memory|not enough memory|Failed to allocate|bad_alloc")
"""The out-of-memory messages of PyTorch and ONNX Runtime, which raise no `MemoryError`."""


class LibraryError(Exception):
    """A library is missing or broken, through no fault of the export."""


def disable_dropout(net: Any) -> Any:
    for module in net.modules():
        if type(module).__name__.startswith("Dropout"):
            module.p = 0.0
        elif isinstance(getattr(module, "dropout", None), int | float):
            module.dropout = 0.0
    return net


def fix_noise(net: Any, library: Any) -> list[Any]:
    """Make a network's draws of noise the same in any library. Returns a list that gathers them.

    A draw depends only on how many there are in that list, so clearing it starts them again.
    """

    def draw(module: Any, arguments: Any, output: Any) -> Any:
        rng = np.random.default_rng(len(draws))
        values = (rng.random if module.uniform else rng.standard_normal)(output.shape, np.float32)
        draws.append(values)
        return library.from_numpy(values).to(output.dtype)

    draws: list[Any] = []
    for module in net.modules():
        if type(module).__name__ == "NoiseSource":
            module.register_forward_hook(draw)
    return draws


def numbered(values: NamedValues, prefix: str) -> list[Any]:
    """The values whose keys are a prefix and then "/0", "/1", …."""
    keys = takewhile(values.__contains__, (f"{prefix}/{index}" for index in count()))
    return [values[key] for key in keys]


def zero_tiny_weights(net: Any) -> None:
    """Zero the weights that are only rounding noise, whose sign an L1 penalty would act on."""
    for weight in net.parameters():
        weight.data.masked_fill_(weight.data.abs() < _ROUNDING_NOISE, 0)


def to_float64(tensor: Any) -> Any:
    return tensor.double() if tensor.is_floating_point() else tensor


def _to_numpy(tensor: Any) -> Any:
    return tensor.detach().numpy().copy()


def _load_script(path: Path, record: Any = None) -> NamedValues:
    """Execute a script, and return its globals. `record` sees each value that a layer gives."""
    tree = ast.parse(path.read_bytes(), path.name)
    classes = [
        x for x in tree.body if isinstance(x, ast.ClassDef) and _GRAPH_CLASS.fullmatch(x.name)
    ]
    methods = [x for each in classes for x in each.body[1:] if isinstance(x, ast.FunctionDef)]
    for line in (line for method in methods if record for line in method.body):
        has_value = isinstance(line, ast.Assign) or not isinstance(
            getattr(line, "value", None), ast.Name | ast.Tuple
        )
        if isinstance(line, ast.Assign | ast.Return) and line.value and has_value:
            line.value = ast.Call(ast.Name("_record", ast.Load()), [line.value], [])
    script = {"__name__": "model", "__file__": str(path), "_record": record}
    exec(compile(ast.fix_missing_locations(tree), path.name, "exec"), script)
    for each in classes:
        if record and len(each.body) == 1:  # An nn.Sequential, which has no `forward` of its own.
            script[each.name].forward = lambda net, x: reduce(lambda x, f: record(f(x)), net, x)
    return script


def _trained_net(script: NamedValues) -> Any:
    net = script["Net"]()
    script["load_weights"](net)
    return net


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


@contextmanager
def _library_errors(package: str, action: str, report: ReportStage) -> Iterator[None]:
    """Raise any failure as a `LibraryError`. For work that uses nothing from the export."""
    title = _PACKAGES[package]
    report(f"{action} {title}")
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and error.name == package:
            name = "pillow" if package == "PIL" else package
            raise LibraryError(f"{title} is not installed. Run: pip install {name}") from error
        raise LibraryError(
            f"{title} does not work here. {action.capitalize()} it failed with {_describe(error)}"
        ) from error


def _import(module: str, report: ReportStage) -> Any:
    with _library_errors(module.partition(".")[0], "importing", report):
        return importlib.import_module(module)


def _expect(actual: Any, expected: float) -> None:
    if not np.allclose(actual, expected):
        raise ArithmeticError(f"a small example gave {np.ravel(actual)[0]} instead of {expected}")


def _self_test_library(library: Any) -> None:
    """Check one step of SGD. Parts of PyTorch, such as its optimizers, load only on first use."""
    nn = library.nn
    for dtype in (np.float32, np.float64):
        x = library.from_numpy(np.ones((1, 1, 2, 2), dtype))
        kernel, weight = nn.Parameter(2 * x), nn.Parameter(x.new_full((1, 1), 2))
        optimizer = library.optim.SGD([kernel, weight], lr=0.25)
        output = nn.functional.linear(nn.functional.conv2d(x, kernel).flatten(1), weight)
        output.sum().backward()
        optimizer.step()
        _expect(_to_numpy(output), 16)
        _expect(_to_numpy(kernel), 1.5)


def _self_test_model(onnx: Any, like: Any) -> Any:
    """A model that squares a number, with `like`'s versions so that an old runtime refuses it."""
    helper = onnx.helper
    x, y = (helper.make_tensor_value_info(name, 1, [1]) for name in ("input", "output"))
    graph = helper.make_graph([helper.make_node("Mul", ["input"] * 2, ["output"])], "x²", [x], [y])
    return helper.make_model(graph, opset_imports=like.opset_import, ir_version=like.ir_version)


def _run_script(
    target: str, folder: Path, request: NamedValues, results: NamedValues, report: ReportStage
) -> None:
    """Record the script's data, layer outputs, loss, gradients, and weights after `STEPS` steps."""
    library, storage = _import(target, report), _import("safetensors.numpy", report)
    with _library_errors(target, "testing", report):
        _self_test_library(library)
    with _library_errors("safetensors", "testing", report):
        _expect(storage.load(storage.save({"x": np.ones(1)}))["x"], 1)
    report("running model.py")
    script, layers, is_plain = _load_script(folder / "model.py"), count(), request["is_plain"]

    def record(value: Any) -> Any:
        for part in value if isinstance(value, tuple) else [value]:
            if isinstance(part, library.Tensor):
                results[f"layer/{next(layers)}"] = _to_numpy(part)
        return value

    data = script["load_data"]()
    batch = [tensor[: int(request["rows"])] for tensor in (data[:2] if is_plain else data[0])]
    results |= {f"data/{index}": _to_numpy(tensor) for index, tensor in enumerate(batch)}
    with library.no_grad():
        recording = _trained_net(_load_script(folder / "model.py", record))
        _run_forward(recording, library, request)
        outputs = _run_forward(_trained_net(script), library, request)
        results |= {f"output/{index}": output for index, output in enumerate(outputs)}
        # It must also run in float32, and with its own noise.
        _trained_net(script).eval()(*_arguments(library, request))
        batch = list(map(to_float64, batch))
        for compute_loss, *_ in () if is_plain else script["set_up_training"](recording):
            compute_loss(*batch)
        net = _trained_net(script).double().eval()
        draws = fix_noise(net, library)
        for function in ("sample", "predict_scores"):
            if function in script:
                draws.clear()
                results[function] = _to_numpy(script[function](net, batch))
    _run_training(script, library, batch, is_plain, results)


def _arguments(library: Any, request: NamedValues) -> list[Any]:
    """What the network's `forward` takes: tensors, or else the batch size."""
    return list(map(library.tensor, numbered(request, "argument"))) or [int(request["rows"])]


def _run_forward(net: Any, library: Any, request: NamedValues) -> list[Any]:
    """The outputs of a network in float64 and evaluation mode, with fixed noise."""
    fix_noise(net.double().eval(), library)
    result = net(
        *(x if isinstance(x, int) else to_float64(x) for x in _arguments(library, request))
    )
    return list(map(_to_numpy, result if isinstance(result, tuple) else [result]))


def _run_training(
    script: NamedValues, library: Any, batch: list[Any], is_plain: bool, results: NamedValues
) -> None:
    net = disable_dropout(_trained_net(script)).double()
    fix_noise(net, library)
    training, gradients = script["set_up_training"](net), dict[str, Any]()
    for name, weight in net.named_parameters():
        if weight.requires_grad:
            key = f"gradient/{name}"
            weight.register_hook(lambda grad, key=key: gradients.update({key: _to_numpy(grad)}))
    arguments = (net, *training, *batch) if is_plain else (training, batch)
    for step in range(STEPS):
        losses = np.atleast_1d(script["train_step"](*arguments))
        zero_tiny_weights(net)
        if step == 0:
            results |= {f"loss/{index}": loss for index, loss in enumerate(losses)} | gradients
    results |= {f"weight/{name}": _to_numpy(tensor) for name, tensor in net.state_dict().items()}


def _run_predict_and_notebook(
    target: str, folder: Path, request: NamedValues, results: NamedValues, report: ReportStage
) -> None:
    """Run the script's `--predict`, and the notebook's cells except the last, which trains."""
    if samples := str(request["samples"]):
        _import("pandas" if samples.endswith(".csv") else "PIL", report)
        report("running model.py --predict")
        printed, arguments = io.StringIO(), sys.argv
        try:
            sys.argv = ["model.py", "--predict", samples]
            with redirect_stdout(printed):
                _load_script(folder / "model.py")["main"]()
        finally:
            sys.argv = arguments
        results["predictions"] = printed.getvalue()
    if request["notebook"]:
        report("running model.ipynb")
        cells, scope = json.loads((folder / "model.ipynb").read_bytes())["cells"], NamedValues()
        with chdir(folder), redirect_stdout(io.StringIO()):
            for cell in [cell for cell in cells if cell["cell_type"] == "code"][:-1]:
                exec("".join(cell["source"]), scope)
        outputs = _run_forward(scope["net"], sys.modules[target], request)
        results |= {f"notebook/{index}": output for index, output in enumerate(outputs)}


def _run_onnx(
    folder: Path, request: NamedValues, results: NamedValues, report: ReportStage
) -> None:
    """Record the model's outputs for all samples and for one, and the output of each layer."""
    onnx, runtime = _import("onnx", report), _import("onnxruntime", report)

    x, names = numbered(request, "argument"), [str(name) for name in request["names"]]

    def run(model: Any, outputs: list[str] | None, arrays: list[Any]) -> Any:
        inputs = {value.name: array for value, array in zip(model.graph.input, arrays, strict=True)}
        content, providers = model.SerializeToString(), ["CPUExecutionProvider"]
        return runtime.InferenceSession(content, providers=providers).run(outputs, inputs)

    report("reading model.onnx")
    model = onnx.load(folder / "model.onnx")
    with _library_errors("onnx", "testing", report):
        onnx.checker.check_model(square := _self_test_model(onnx, model), full_check=True)
    with _library_errors("onnxruntime", "testing", report):
        runtime.set_default_logger_severity(4)
        _expect(run(square, ["output"], [np.full(1, 3, np.float32)]), 9)
    report("running model.onnx")
    try:
        onnx.checker.check_model(model, full_check=True)
        for key, arrays in (("single_sample", [rows[:1] for rows in x]), ("output", x)):
            results |= {f"{key}/{i}": value for i, value in enumerate(run(model, None, arrays))}
    finally:
        nodes, graph = list(model.graph.node), model.graph
        producers = {name: index for index, node in enumerate(nodes) for name in node.output}
        # A model that cannot run to its end may still run as far as the faulty layer.
        for layer_count in (
            [len(names)] if "output/0" in results and names else range(1, len(names) + 1)
        ):
            del graph.node[:], graph.output[:], graph.value_info[:]
            graph.node.extend(nodes[: 1 + max(producers[name] for name in names[:layer_count])])
            graph.output.extend(onnx.ValueInfoProto(name=name) for name in names[:layer_count])
            for index, value in enumerate(run(model, names[:layer_count], x)):
                results[f"layer/{index}"] = value


def _exit_with_parent(pipe: int) -> None:
    """Exit when the parent closes its end of the pipe, so that this process cannot outlive it."""
    os.read(pipe, 1)
    os._exit(1)


def _environment_problem(error: BaseException) -> str | None:
    """Describe an error that the environment caused. None if the export is to blame."""
    if isinstance(error, LibraryError):
        return str(error)
    if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
        return "there is not enough memory to run the export."
    if isinstance(error, AttributeError) and re.match(r"module 'torch[.']", str(error)):
        return f"this version of PyTorch lacks {error.name}. Run: pip install --upgrade torch"
    # FileNotFoundError means a file of the export. A missing shared library is a plain OSError.
    if isinstance(error, ImportError | OSError) and not isinstance(error, FileNotFoundError):
        return f"something that the export needs does not work here. {_describe(error)}"
    return None


def run_export(
    target: str, folder: Path, request: NamedValues, report: ReportStage = lambda stage: None
) -> NamedValues:
    """Run an export, and return what it computed, by name.

    `request` holds each `argument` of the network, the number of `rows` in a batch, the layers'
    `names`, the path of `samples` to predict for (or ""), whether there is a `notebook`, and
    whether the script's loop `is_plain`.
    """
    results: NamedValues = {}
    try:
        if target == "onnx":
            _run_onnx(folder, request, results, report)
        else:
            _run_script(target, folder, request, results, report)
            _run_predict_and_notebook(target, folder, request, results, report)
    except (Exception, SystemExit) as error:
        if problem := _environment_problem(error):
            return {INCONCLUSIVE: problem}
        results[ERROR] = _describe(error)
    return results


def main() -> None:
    sys.dont_write_bytecode = True  # The export's folder stays as it was written.
    # On Windows, a library that looks at standard input waits while a thread reads it.
    pipe = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    threading.Thread(target=_exit_with_parent, args=(pipe,), daemon=True).start()
    target, (folder, request_file, results_file, stage) = sys.argv[1], map(Path, sys.argv[2:])
    with np.load(request_file) as request:
        results = run_export(target, folder, dict(request), stage.write_text)
    stage.write_text("writing its results")
    np.savez(results_file, **results)
    # A library that crashes or hangs as it is unloaded would spoil a finished check.
    os._exit(0)


if __name__ == "__main__":
    main()
