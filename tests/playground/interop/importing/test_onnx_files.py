"""Files that are written by hand: other exporters' habits, inputs, and all that is refused."""

import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper, parser

import engine
from playground.errors import UserError
from playground.interop.importing.onnx import files, import_onnx, translation
from playground.interop.importing.onnx.reader import read_model
from playground.interop.importing.records import (
    ImportRefused,
    ImportRequest,
    InputSpec,
    parse_input,
)


def make_model(body, x="float[N,4]", opset=17, **weights):
    """A model from x to y. Each weight is given as its shape, and "__" in its name is a dot."""
    header = f'<ir_version: 9, opset_import: ["": {opset}, "com.acme": 1]>'
    model = parser.parse_model(f"{header} g ({x} x) => (float y) {{ {body} }}")
    model.graph.output[0].type.tensor_type.ClearField("shape")
    random = np.random.default_rng(0)
    for name, shape in weights.items():
        array = random.uniform(0.2, 1, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(array, name.replace("__", ".")))
    for node in model.graph.node:
        node.input[:] = [name.replace("__", ".") for name in node.input]
    return model


@pytest.fixture
def read(tmp_path):
    def read(model, *inputs):
        onnx.save(model, tmp_path / "net.onnx")
        return read_model(tmp_path / "net.onnx", list(map(parse_input, inputs)))

    return read


def ints(name, *values):
    return f"{name} = Constant<value_ints = {list(values)}>() "


IMAGE, STEPS = "float[1,4,5,6]", "float[1,5,4]"
WINDOW = "kernel_shape = [2, 3], strides = [2, 2]"
GRAPHS = {
    "same padding": (f'y = Conv<auto_pad = "SAME_LOWER", {WINDOW}>(x, w)', IMAGE, (3, 4, 2, 3)),
    "uneven transposed": (
        "y = ConvTranspose<pads = [0, 1, 1, 0], strides = [2, 2]>(x, w)",
        IMAGE,
        (4, 2, 3, 3),
    ),
    "uneven max pool": (f"a = Neg(x) y = MaxPool<pads = [1, 1, 0, 0], {WINDOW}>(a)", IMAGE),
    "padding as ceil_mode": (f"y = AveragePool<pads = [0, 0, 1, 1], {WINDOW}>(x)", IMAGE),
    "uneven average": (f"y = AveragePool<pads = [1, 1, 0, 0], {WINDOW}>(x)", IMAGE),
    "depth to space": ("y = DepthToSpace<blocksize = 2>(x)", IMAGE),
    "space to depth": ("y = SpaceToDepth<blocksize = 2>(x)", "float[1,2,4,6]"),
    "local response": ("y = LRN<size = 3, alpha = 0.5>(x)", IMAGE),
    "edge padding": (ints("p", 0, 0, 0, 2, 0, 0, 0, 1) + 'y = Pad<mode = "edge">(x, p)', IMAGE),
    "nearest": (
        ints("s", 1, 4, 7, 13) + 'y = Resize<nearest_mode = "round_prefer_ceil">(x, , , s)',
        IMAGE,
    ),
    "scaled Gemm": ("y = Gemm<alpha = 2.0>(x, w)", "float[1,4]", (4, 3)),
    "backward slice": (
        ints("a", -2) + ints("b", -9) + ints("c", 1) + "y = Slice(x, a, b, c, a)",
        STEPS,
    ),
    "scattered steps": (ints("i", 3, -1, 0) + "y = Gather<axis = 1>(x, i)", STEPS),
    "steps in the batch": (
        ints("s", 5, 4) + ints("t", 1, 15) + "a = Reshape(x, s) b = MatMul(a, w) y = Reshape(b, t)",
        STEPS,
        (4, 3),
    ),
    "batch moved by a reshape": (
        ints("s", 1, 20) + "a = Transpose<perm = [1, 0, 2]>(x) b = Reshape(a, s) y = MatMul(b, w)",
        STEPS,
        (20, 3),
    ),
    "selection": (
        "a = Greater(x, w) b = Max(x, w) c = HardSigmoid(b) y = Where(a, c, x)",
        STEPS,
        (4,),
    ),
    "norms": (
        "a = ReduceL2<axes = [2]>(x) b = LpNormalization<axis = 1, p = 1>(x) y = Div(b, a)",
        STEPS,
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_a_file_for_one_sample_gives_its_results_for_each_of_a_batch(read, name):
    body, kind, *shapes = GRAPHS[name]
    model = make_model(body, kind, **dict(zip("w", shapes, strict=False)))
    imported = read(model)
    x = np.random.default_rng(1).standard_normal((4, *imported.inputs[0].shape), np.float32)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    expected = np.concatenate([session.run(None, {"x": sample[None]})[0] for sample in x])
    actual = imported.module(engine.from_numpy(x)).detach().numpy()
    np.testing.assert_allclose(actual, expected, atol=1e-5, strict=True)


def shapes_of(module):
    return {key: tuple(value.shape) for key, value in module.state_dict().items()}


def test_a_nameless_product_and_sum_become_a_linear_layer(read):
    body = "a = MatMul(x, W1) b = Add(a, B1) c = Relu(b) y = MatMul(c, W2)"
    module = read(make_model(body, W1=(4, 3), B1=(3,), W2=(3, 2))).module
    assert shapes_of(module) == {"fc1.weight": (3, 4), "fc1.bias": (3,), "fc2.weight": (2, 3)}


def test_a_named_weight_is_never_transposed(read):
    module = read(make_model("y = MatMul(x, fc__weight)", fc__weight=(4, 3))).module
    assert shapes_of(module) == {"fc.weight": (4, 3)}


def test_the_prefixes_of_weights_give_blocks_where_nodes_have_no_names(read):
    body = """a = Gemm<transB = 1>(x, block__a__weight) b = Relu(a)
        c = Gemm<transB = 1>(b, block__b__weight) d = Add(c, x)
        y = Gemm<transB = 1>(d, head__weight)"""
    weights = dict.fromkeys(("block__a__weight", "block__b__weight", "head__weight"), (4, 4))
    module, x, results = read(make_model(body, **weights)).module, engine.ones(2, 4), []
    module.block.register_forward_hook(lambda block, inputs, output: results.append(output))
    module(x)
    assert engine.equal(*results, module.block.b(module.block.a(x).relu()) + x)


def test_the_newer_exporter_s_metadata_names_weights_that_it_merged_or_transposed(read):
    body = """a = LayerNormalization(x, ln1__weight) b = MatMul(a, val_1)
        c = LayerNormalization(b, ln1__weight) y = Add(c, shift)"""
    model = make_model(body, ln1__weight=(4,), val_1=(4, 4), shift=(4,))
    keys = "".join(f"p: PARAMETER target='{x}.weight'\n" for x in ("ln1", "ln2", "mlp.fc"))
    signature = {"pkg.torch.export.ExportedProgram.graph_signature": f"{keys}BUFFER target='shift'"}
    helper.set_metadata_props(model.graph, signature)
    folded = model.graph.value_info.add(name="val_1")
    helper.set_metadata_props(folded, {"pkg.onnxscript.optimizer.folded_from": "['mlp.fc.weight']"})
    for node, scope in zip(model.graph.node, ("ln1", "mlp.fc", "ln2", ""), strict=True):
        helper.set_metadata_props(node, {"pkg.torch.onnx.name_scopes": str(["", scope, "op"])})
    module = read(model).module
    assert list(dict(module.named_parameters())) == ["ln1.weight", "mlp.fc.weight", "ln2.weight"]
    assert list(dict(module.named_buffers())) == ["shift"]


def test_a_mean_that_is_subtracted_does_not_learn(read):
    model = read(make_model("a = Sub(x, m) y = Mul(a, g)", m=(4,), g=(4,)))
    assert list(dict(model.module.named_parameters())) == ["scale1"]
    assert model.notes[-1].endswith("kept fixed: param1.")


def test_a_file_in_half_precision_is_read_as_float32(read):
    model = make_model("a = MatMul(x, w) y = Tanh(a)", "float16[N,4]")
    weight = np.arange(12, dtype=np.float16).reshape(4, 3) / 16
    model.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    stored = read(model).module.fc1.weight.detach().numpy()
    np.testing.assert_array_equal(stored, weight.T.astype(np.float32), strict=True)


def test_a_constant_that_no_card_can_hold_becomes_a_buffer(tmp_path):
    bounds = "".join(f"{x} = Constant<value_float = {y}>() " for x, y in (("a", 0.0), ("b", 7e4)))
    body = (
        bounds + "c = Constant<value_float = 1.0>() r = Range(a, b, c) d = Add(x, r) y = Mul(d, w)"
    )
    onnx.save(make_model(body, "float[N,1]", w=(70_000,)), path := tmp_path / "net.onnx")
    weights = import_onnx(ImportRequest(str(path))).weights
    np.testing.assert_array_equal(weights["offset1"], np.arange(70_000))


def test_noise_is_drawn_anew(read):
    module = read(make_model("a = RandomNormalLike(x) y = Add(x, a)")).module
    engine.manual_seed(0)
    assert module(engine.zeros(2000, 4)).std().item() == pytest.approx(1, abs=0.05)


def test_a_branch_on_a_size_is_followed(read):
    body = """s = Shape<start = 1>(x) four = Constant<value_ints = [4]>() c = Equal(s, four)
        y = If(c) <then_branch = t () => (float[N,4] a) { a = Neg(x) },
                   else_branch = e () => (float[N,4] b) { b = Abs(x) }>"""
    assert read(make_model(body)).module(engine.ones(1, 4)).tolist() == [[-1] * 4]


def test_a_file_that_only_claims_to_take_any_batch_size_is_read_for_one_sample(read):
    module = read(make_model(ints("s", 1, 2, 2) + "y = Reshape(x, s)")).module
    assert module(engine.ones(3, 4)).shape == (3, 2, 2)


def test_a_batch_on_the_second_axis_is_taken_first(read):
    model = read(make_model("y = Softmax<axis = 0>(x)", "float[5,batch,4]"))
    x = engine.rand(2, 5, 4)
    assert model.inputs == (InputSpec((5, 4)),)
    assert engine.allclose(model.module(x), x.softmax(1))


def test_open_sizes_must_be_given_and_fixed_ones_must_match(read):
    model = make_model("y = Relu(x)", "float[N,3,H,W]")
    assert read(model, "3x8x6").inputs == read(model, "x=3x8x6").inputs == (InputSpec((3, 8, 6)),)
    with pytest.raises(UserError, match=r"'x' of net\.onnx .* --input 3x32x32"):
        read(model)
    with pytest.raises(UserError, match=r"samples of 3x\?x\?, not 1x8x6"):
        read(model, "1x8x6")
    with pytest.raises(UserError, match="has 1 input, x,"):
        read(model, "3x8x6", "4")


def test_a_named_size_need_only_be_given_once(read):
    model = make_model("m = Cast<to = 1>(mask) y = Mul(x, m)", "int32[N,T] mask, float[N,T]")
    assert read(model, "7:int64").inputs == (InputSpec((7,), "int64"), InputSpec((7,)))


BRANCH = """m = ReduceMax<axes = [1]>(x) c = Greater(m, m) [choice] y = If(c)
    <then_branch = t () => (float[N,4] a) { a = Neg(x) },
     else_branch = e () => (float[N,4] b) { b = Abs(x) }>"""
REFUSED = {
    "[odd] y = Det(x)": r"'odd' \(Det\): it is an operator that cannot",
    "[mine] y = com.acme.Relu(x)": r"'mine' \(Relu\): .* 'com\.acme'",
    BRANCH: r"'choice' \(If\): it is a branch or a loop",
    "y = Softmax<axis = 0>(x)": r"'y' \(Softmax\): .* the batch",
    "t = Transpose(x) y = MatMul(x, t)": r"'y' \(MatMul\): it mixes the samples",
    "y = Add(x, z)": r"'y' \(Add\): it needs 'z'",
    ints("s", -1, 3) + "y = Reshape(x, s)": r"'y' \(Reshape\)",
    ints("s", 10**6, 10**6) + "z = ConstantOfShape(s) y = Add(x, z)": "'z' .* too many",
    ints("s", 1, 10**10) + "y = Tile(x, s)": "'y' .* too many",
}


@pytest.mark.parametrize("body", REFUSED, ids=range(len(REFUSED)))
def test_what_cannot_be_imported_is_refused_with_the_file_and_the_node(read, body):
    with pytest.raises(ImportRefused, match=rf"^net\.onnx, node {REFUSED[body]}"):
        read(make_model(body))


def test_what_no_card_can_do_is_refused_with_its_node_too(tmp_path):
    body = "a = MatMul(x, w) i = Constant<value_int = 1>() [total] y = CumSum(a, i)"
    onnx.save(make_model(body, w=(4, 3)), path := tmp_path / "net.onnx")
    with pytest.raises(ImportRefused, match=r"^net\.onnx, node 'total' \(CumSum\)"):
        import_onnx(ImportRequest(str(path)))


@pytest.mark.parametrize("package", ["onnx", "onnxruntime"])
def test_a_missing_package_comes_with_the_command_that_installs_it(monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(UserError, match=rf"{package} package.*'network-playground\[onnx\]'"):
        import_onnx(ImportRequest("net.onnx"))


def test_a_wrong_translation_is_caught_even_if_the_output_hides_it(read, monkeypatch):
    monkeypatch.setitem(translation.TRANSLATIONS, "Tanh", lambda node: node.add(engine.sigmoid))
    with pytest.raises(ImportRefused, match=r"node 'a' \(Tanh\): .* differ from ONNX Runtime"):
        read(make_model("a = Tanh(x) y = Sign(a)"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: b"", "not an ONNX model"),
        (lambda content: content[:-20], "damaged or incomplete"),
        (lambda content: b"PK\x03\x04" + content, "not an ONNX model"),
        (lambda content: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, change, message):
    content = make_model("y = MatMul(x, w)", w=(4, 3)).SerializeToString()
    (path := tmp_path / "net.onnx").write_bytes(change(content))
    with pytest.raises(UserError, match=rf"^net\.onnx .*{message}"):
        read_model(path)


@pytest.fixture
def split_model(tmp_path):
    """A file whose weights are in weights.bin beside it."""
    (path := tmp_path / "folder" / "net.onnx").parent.mkdir()
    options = {"location": "weights.bin", "size_threshold": 0, "save_as_external_data": True}
    onnx.save(make_model("y = MatMul(x, w)", w=(4, 300)), path, **options)
    return path


def test_weights_beside_the_file_are_read(split_model):
    stored = np.fromfile(split_model.with_name("weights.bin"), np.float32).reshape(4, 300)
    np.testing.assert_array_equal(read_model(split_model).module.fc1.weight.detach(), stored.T)


def test_weights_that_are_cut_short_or_missing_are_named(split_model):
    split_model.with_name("weights.bin").write_bytes(bytes(100))
    with pytest.raises(UserError, match=r"weights\.bin, .* is incomplete"):
        read_model(split_model)
    split_model.with_name("weights.bin").unlink()
    with pytest.raises(UserError, match=r"'weights\.bin', which is missing"):
        read_model(split_model)


@pytest.mark.parametrize("location", ["../weights.bin", "absolute", "link"])
def test_weights_outside_the_folder_are_not_read(split_model, tmp_path, location):
    outside = split_model.with_name("weights.bin").rename(tmp_path / "weights.bin")
    if location == "link":
        split_model.with_name("link").symlink_to(outside)
    model = onnx.load(split_model, load_external_data=False)
    entry = model.graph.initializer[0].external_data[0]
    entry.value = str(outside) if location == "absolute" else location
    split_model.write_bytes(model.SerializeToString())
    with pytest.raises(ImportRefused, match="outside its folder"):
        read_model(split_model)


def test_weights_that_are_too_large_are_refused_before_they_are_read(split_model, monkeypatch):
    split_model.with_name("weights.bin").unlink()
    monkeypatch.setattr(files, "MAX_BYTES", 4000)
    with pytest.raises(ImportRefused, match="at most 2 GB"):
        read_model(split_model)
