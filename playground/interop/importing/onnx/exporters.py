"""What each exporter records of the original model: its modules, and the names of its weights."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import onnx

from playground.data.source import INPUT_FIELD
from playground.interop.importing.onnx.graph import Initializer, Scope

_MODULE_KEY = re.compile(r"(\w+\.)+(weight|bias|running_mean|running_var|in_proj_(weight|bias))")
_ANY_KEY = re.compile(r"(?!\d+$)\w+(\.\w+)*")


def _metadata(entries: Iterable[Any]) -> dict[str, str]:
    return {entry.key: str(entry.value) for entry in entries}


class Exporter:
    """Any exporter. Many name a node by a path, such as "model/dense_1/MatMul"."""

    keys = _MODULE_KEY
    """Matches the names of initializers that are keys of a `state_dict`."""
    merges_equal_weights = False
    """Whether one initializer may stand for several small weights that are equal by chance."""
    marks_constants = False
    """Whether a tensor for which `weight` finds nothing is known not to have been a parameter."""
    main_input = ""
    """The input that took the data's own samples, if that is known. It is put first."""
    original_keys: Collection[str] = ()
    """The keys of the original `state_dict`, if the file lists them."""

    def scope(self, node: onnx.NodeProto) -> Scope | None:
        *parts, _ = str(node.name).partition(";")[0].split("/")
        return tuple(parts[1:] or parts) or None

    def first_call(self, scope: Scope) -> Scope:
        """The scope of a module's first call, if this may be that of a later one."""
        return scope

    def weight(self, name: str, array: np.ndarray) -> Initializer | None:
        """What a stored tensor of floats was, or None for a constant."""
        if self.keys.fullmatch(name):
            return Initializer(name, is_original=True)
        is_mask = array.size > 2 and len(np.unique(array.flat[:4096])) == 2 and not array.all()
        return Initializer() if array.size > 1 and not is_mask else None


class Playground(Exporter):
    """Our own exporter, whose names `interop/onnx/names.py` explains."""

    keys, marks_constants = _ANY_KEY, True

    def __init__(self, model: onnx.ModelProto) -> None:
        inputs = _metadata(model.metadata_props).get("inputs", "")
        match = re.search(rf'"(\w+)": "field {INPUT_FIELD}"', inputs)
        self.main_input = match[1] if match else ""

    def scope(self, node: onnx.NodeProto) -> Scope | None:
        layer, *inner = str(node.name).split("/")
        path = ".".join([re.sub(r":\d+$| \(layer\)$", "", layer), *inner[:-1]])
        return () if re.fullmatch(r"output\d*", layer) else tuple(path.split("."))

    def weight(self, name: str, array: np.ndarray) -> Initializer | None:
        return super().weight(name, array) if self.keys.fullmatch(name) else None


class TorchScript(Exporter):
    """`torch.onnx.export(dynamo=False)`, which names a node "/layer1/layer1.0/conv1/Conv"."""

    keys, marks_constants = _ANY_KEY, True

    def scope(self, node: onnx.NodeProto) -> Scope | None:
        if not str(node.name).startswith("/"):
            return None
        parts: list[str] = []
        parent = ""
        for module in node.name.split("/")[1:-1]:
            # A numbered module repeats its parent's name, but not the "_1" of a second call.
            for prefix in (parent, re.sub(r"_\d+$", "", parent), ""):
                if not prefix or module.startswith(f"{prefix}."):
                    parts += module[len(prefix) :].lstrip(".").split(".")
                    break
            parent = module
        return tuple(parts)

    def first_call(self, scope: Scope) -> Scope:
        return *scope[:-1], re.sub(r"_\d+$", "", scope[-1])


class Dynamo(Exporter):
    """`torch.onnx.export(dynamo=True)`, which keeps modules and parameters in metadata."""

    merges_equal_weights = True

    def __init__(self, model: onnx.ModelProto, signature: str) -> None:
        self._kinds = {key: kind for kind, key in re.findall(r"(\w+) target='(.+?)'", signature)}
        self.original_keys = self._kinds.keys()
        self._folded = {
            value.name: _metadata(value.metadata_props).get("pkg.onnxscript.optimizer.folded_from")
            for value in model.graph.value_info
        }
        self.marks_constants = any(self._folded.values())

    def scope(self, node: onnx.NodeProto) -> Scope | None:
        text = _metadata(node.metadata_props).get("pkg.torch.onnx.name_scopes", "")
        names = re.findall(r"'(.*?)'", text)
        if len(names) < 2 or names[0]:
            return None
        return tuple(filter(None, names[-2].split(".")))

    def weight(self, name: str, array: np.ndarray) -> Initializer | None:
        if self._kinds.get(name) in ("PARAMETER", "BUFFER"):
            return Initializer(name, is_original=True, is_buffer=self._kinds[name] == "BUFFER")
        if not self.marks_constants:
            return super().weight(name, array)
        names = re.findall(r"'(.*?)'", self._folded.get(name) or "")
        keys = [key for key in names if self._kinds.get(key) == "PARAMETER"]
        if len(keys) != 1:
            return Initializer(is_buffer=False) if keys else None
        is_copy = name.startswith(("embedding", "expand", "repeat", "slice"))
        return Initializer(keys[0], is_buffer=False, is_copy=is_copy)


def exporter_of(model: onnx.ModelProto) -> Exporter:
    metadata = _metadata(model.graph.metadata_props)
    if signature := metadata.get("pkg.torch.export.ExportedProgram.graph_signature"):
        return Dynamo(model, signature)
    if model.producer_name == "Network Playground":
        return Playground(model)
    return TorchScript() if model.producer_name == "pytorch" else Exporter()
