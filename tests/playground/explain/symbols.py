"""What the symbols and the words of a formula stand for, at one layer of a traced pass."""

import re

import numpy as np
import pytest

import engine
from playground import layers as L
from tests.playground.explain.notation import Scope, is_words

_PARAMETERS = {
    "weight": ("W", "γ", "a"), "bias": ("b", "β"), "weight_ih": ("W",), "weight_hh": ("U",),
    "bias_ih": ("b",), "bias_hh": ("b′",),
}  # fmt: skip
_SETTINGS = {"eps": "ε", "alpha": "α", "beta": "β", "delta": "δ"}
_BORDERS = {
    "is mirrored": "reflect",
    "repeats them": "edge",
    "wraps round": "wrap",
}


def array(tensor):
    return tensor.detach().numpy().astype(float)


def assert_close(actual, expected, floor=0.0, message=""):
    tolerance = 2e-5 * max(np.abs(expected).max(), floor)
    np.testing.assert_allclose(
        np.broadcast_to(actual, expected.shape), expected, 2e-4, tolerance, err_msg=message
    )


class FormulaChecker:
    """Checks formulas against what the engine computed. Results are never among the symbols."""

    def __init__(self, trace, node, gradients=None):
        """`gradients` are the parameters' by name, if they hold more than the trace's."""
        self.trace, self.node, self.layer = trace, node, node.layer
        is_loss = isinstance(node.layer, L.Loss)
        self.module = None if is_loss else trace.runtime.net.forward_context(node.path).module
        if node.bodies:
            self.module = trace.runtime.net.get_submodule(node.attribute)
        self.inputs, self.y = (
            [array(x) for x in trace.inputs(node)],
            array(trace.outputs[node.path, 0]),
        )
        self.x = self.inputs[0] if self.inputs else self.y
        ports = tuple(
            "x" if port == "input" and (is_loss or len(node.ports) == 1) else port
            for port in node.ports
        )
        values = self._settings() | self._submodules() | dict(zip(ports, self.inputs, strict=True))
        values |= {"x": self.x, "T": self.x.shape[1], "C": node.arguments[0].features}
        if is_loss:
            target = self.target = trace.wires[node.path, len(ports) - 1].detach().numpy()
            has_own_target = target.size == self.x.size
            target = (
                target.reshape(self.x.shape) if has_own_target else np.eye(self.x.shape[-1])[target]
            )
            values["target"] = target.astype(float)
            for name in ("weight", "pos_weight"):
                if values.get(name):
                    values[name] = np.array(values[name].split(","), float)
        else:
            values["h"] = self.inputs[1] if len(ports) > 1 else np.zeros_like(self.y)
        if (node.path, 0) in trace.gradients.outputs and not is_loss:
            values["∂L/∂y"] = array(trace.gradients.outputs[node.path, 0])
        self.forward = {"L" if is_loss else "y": self.y}
        self.backward = {
            f"∂L/∂{name}": array(trace.gradients.wires[node.path, port])
            for port, name in enumerate(ports)
            if (node.path, port) in trace.gradients.wires and not (is_loss and port)
        }
        batched = {"x", "y", "∂L/∂y", *ports, *self.backward}
        self._parameters(values, gradients or trace.gradients.parameters)
        self.scope = Scope(values, self.forward | self.backward, batched)

    def _settings(self):
        return {_SETTINGS.get(name, name): x for name, x in self.layer.values().items()} | (
            {"stride": self.layer.stride or self.layer.kernel_size}
            if hasattr(self.layer, "kernel_size")
            else {}
        )

    def _by_feature(self, values):
        on_image = self.x.ndim == 4 and not isinstance(self.layer, L.ConvolutionLayer)
        return values.reshape(-1, 1, 1) if on_image and values.ndim == 1 else values

    def _parameters(self, values, gradients):
        symbol_index = 1 if self.layer.is_normalization else 2 if self.layer.is_elementwise else 0
        for spec, slot in self.trace.runtime.slots.items():
            if spec.weights_path == self.node.weights_path:
                names = _PARAMETERS.get(spec.member.removesuffix("_l0"))
                name = names[symbol_index] if names else spec.member
                values[name] = self._by_feature(array(slot.parameter))
                if not spec.frozen:
                    self.backward[f"∂L/∂{name}"] = self._by_feature(array(gradients[spec.key]))
        if isinstance(self.layer, L.BatchNorm2d):
            values |= {name: self._by_feature(array(x)) for name, x in self.module.named_buffers()}

    def _submodules(self):
        """A function for each submodule. Those that are layers have formulas of their own."""

        def function(name, module):
            def call(*arrays):
                inputs = [engine.tensor(x.astype(np.float32)) for x in arrays]
                steps = inputs[0].shape[1]
                causal = getattr(self.layer, "causal", False) and name in ("self_attn", "decoder")
                mask = engine.ones(steps, steps, dtype=engine.bool).triu(1) if causal else None
                with self.trace.runtime.inspecting(self.trace.mode):
                    if isinstance(module, engine.nn.MultiheadAttention):
                        return array(module(inputs[0], inputs[-1], inputs[-1], attn_mask=mask)[0])
                    return array(module(*inputs, tgt_mask=mask) if causal else module(*inputs))

            return call

        children = self.module.named_children() if isinstance(self.module, engine.nn.Module) else ()
        return {name: function(name, module) for name, module in children}

    def check_forward(self, formula):
        """Check a forward formula. Returns whether it has any equation."""
        if "→" in formula:
            return self._check_example(formula)
        return self._check(formula, self.forward, 0)

    def check_backward(self, formula):
        """Check a backward formula, which may use what the forward formula has defined."""
        self.scope.values |= self.forward
        upstream = np.abs(self.scope.values.get("∂L/∂y", 0)).max()
        return self._check(formula, self.backward, upstream)

    def _check(self, formula, expected, floor):
        scope, lines = self.scope, re.split(r"; |\n", formula)
        equations = [line for line in lines if not is_words(line)]
        for line in filter(is_words, lines):
            self._define(line)
        if not equations:
            return False
        if "ₜ" in formula:
            self._recur(equations)
        else:
            for equation in equations:
                scope.run(equation)
        assert scope.unread <= scope.results.keys(), f"Nothing checks {scope.unread} in {formula}"
        for name, values in expected.items():
            assert name in scope.assigned, f"{name} is missing from {formula}"
            assert_close(scope.values[name], values, floor, f"{name} of {self.layer} in {formula}")
        return True

    def _recur(self, equations):
        scope, states = self.scope, []
        state = cell = np.zeros_like(self.y[:, 0])
        for x in self.x.swapaxes(0, 1):
            scope.values |= {"xₜ": x, "hₜ₋₁": state, "cₜ₋₁": cell}
            for equation in equations:
                scope.run(equation)
            state, cell = scope.evaluate("hₜ"), scope.values.get("cₜ")
            states.append(state)
        scope.values["y"] = np.stack(states, 1)
        scope.assigned.add("y")

    def _check_example(self, formula):
        before, after = ([float(x) for x in side.split()] for side in formula.split("→"))
        rows = self.module(engine.tensor([[[before] * len(before)]]))[0, 0]
        assert rows[len(rows) // 2].tolist() == after
        return True

    def _define(self, words):
        """Define symbols from words. Unknown words define none, so their equations fail."""
        scope, values, x, layer = self.scope, self.scope.values, self.x, self.layer
        if match := re.fullmatch("(?:Σ|each mean) is over (.*)", words):
            scope.over = self._over(match[1])
        elif words == "sum and mean are over the values of one sample":
            scope.over = lambda reduce, x: reduce(x, tuple(range(1, x.ndim)), keepdims=True)
            values["sum"] = lambda x: scope.over(np.sum, x)
        elif match := re.fullmatch(r"beyond its edges x is (-?[\d.]+)", words):
            scope.border, scope.fill = "constant", float(match[1])
        elif match := re.fullmatch("beyond its edges x (.*)", words):
            scope.border = _BORDERS[match[1]]
        elif match := re.fullmatch("last and var are over the steps of (.*) feature", words):
            part = {"each": np.s_[:, None], "the first": np.s_[:, :1]}[match[1]]
            values["last"], values["var"] = lambda x: x[:, -1][part], lambda x: x.var(1)[part]
        elif words == "w is 0 for padding, and equal for the other steps, with a sum of 1":
            kept = self.inputs[1] != layer.padding_idx
            values["w"] = kept / kept.sum(1, keepdims=True).clip(1)
            scope.batched.add("w")
        elif words == "places beyond the edges are left out":
            scope.border = "left out"
        elif match := re.fullmatch("(p|p and q) runs? over the kernel", words):
            scope.sizes = dict(zip(match[1].split(" and "), layer.kernel_shape, strict=True))
        elif match := re.fullmatch("N counts the (.*) in the batch", words):
            counts = {"samples": len(x), "labels": self.target.size, "values of x": x.size}
            values["N"] = counts[match[1].replace("terms", "values of x")]
        elif words.startswith("N adds up the weight of each label in the batch"):
            is_per_sample = words.endswith(", over the number of labels in a sample")
            values["N"] = values["weight"][self.target].sum()
            values["N"] /= self.target[0].size if is_per_sample else 1
        elif words == "sum is over the classes":
            values["sum"] = lambda x: x.sum(-1, keepdims=True)
        elif words == "target is 1 at the label and 0 elsewhere":
            assert self.target.shape == x.shape[:-1]
        elif words == "M is minus infinity for later steps, else 0":
            values["M"] = np.triu(np.full((x.shape[-2], self.inputs[-1].shape[-2]), -np.inf), 1)
        elif words == "d counts the features of a query":
            values["d"] = x.shape[-1]
        elif words.startswith("mask is 0 "):
            values["mask"] = self._mask(words.removeprefix("mask is 0 ").removesuffix(", else 1"))
        elif words.startswith("each head has Q, K and V of d features, Linear in the input"):
            self._heads(self.inputs[1] if words.endswith("in the context for K and V") else x)

    def _over(self, what):
        x, axis = self.x, self.node.inputs[0].feature_axis
        if what == "one group of a sample's features":

            def by_group(reduce, values):
                moved = np.moveaxis(values, axis, 1)
                groups = moved.reshape(len(x), self.layer.num_groups, -1)
                reduced = np.broadcast_to(reduce(groups, -1, keepdims=True), groups.shape)
                return np.moveaxis(reduced.reshape(moved.shape), 1, axis)

            return by_group
        axes = {
            "the features": axis,
            "one feature, in the whole batch": tuple(set(range(x.ndim)) - {axis}),
            "one sample, or one step of a sequence": (1, 2, 3) if x.ndim == 4 else -1,
            **{f"axis {dim}": dim for dim in (1, 2, 3)},
        }[what]
        return lambda reduce, values: reduce(values, axes, keepdims=True)

    def _mask(self, when):
        if when == "for each chosen unit":
            units = np.arange(self.node.inputs[0].features)
            return self._by_feature(~np.isin(units, self.layer.unit_indices))
        whole = {
            "with probability p": (),
            "for a whole channel with probability p": (2, 3),
            "for a whole sample with probability p": tuple(range(1, self.y.ndim)),
        }[when]
        mask = (self.y != 0).any(whole, keepdims=True)
        assert 1 - mask.mean() == pytest.approx(self.layer.p, abs=1.5 / mask.size**0.5)
        return mask

    def _heads(self, context):
        values, module, heads = self.scope.values, self.module, self.layer.heads
        weights = np.split(array(module.in_proj_weight), 3)
        biases = np.split(array(module.in_proj_bias), 3) if self.layer.bias else [0] * 3
        for name, x, w, b in zip("QKV", (self.x, context, context), weights, biases, strict=True):
            values[name] = (x @ w.T + b).reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)
        project = values["out_proj"]
        values["out_proj"] = lambda x: project(x.swapaxes(1, 2).reshape(self.x.shape))
        values["d"] = self.x.shape[-1] // heads
