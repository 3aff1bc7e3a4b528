"""Layers that neither slide a window nor read a sequence: linear, embedding, norms, dropout."""

from tests.engine.table.notation import each, lines

EMBEDDING = lines("""
    F.embedding(grid, m); F.embedding(int0, w); F.embedding(rows.int(), m); F.embedding(rows, m2).T
    F.embedding(rows[:0], m); F.embedding(grid.T, m); F.embedding(rows, wild)
    F.embedding(tokens, w, 0); F.embedding(tokens, w, -1); F.embedding(tokens[0, 0], w, 1)
    F.embedding(tokens, w, scale_grad_by_freq=True); F.embedding(tokens, w, 3, None, 2, True)
    F.embedding(tokens, w, max_norm=2.0); F.embedding(tokens[0], w, max_norm=0.5, norm_type=1)
    F.embedding(rows, ties, max_norm=2.0); F.embedding(tokens, w, max_norm=1.0, norm_type=inf)
    F.one_hot(grid); F.one_hot(rows, 5); F.one_hot(int0); F.one_hot(rows[:0], 3)
    F.embedding_bag(grid, m); F.embedding_bag(grid, m, mode="max"); F.embedding_bag(grid[:0], m)
    F.embedding_bag(rows, m, labels.sort()[0]); F.embedding_bag(rows, m, rows.sort()[0], mode="max")
    F.embedding_bag(grid, m, mode="sum", per_sample_weights=m2[:2])
    F.embedding_bag(rows, m, labels[1:] * 4 // 3, include_last_offset=True)
    F.embedding_bag(tokens, w, padding_idx=1); F.embedding_bag(tokens, w, max_norm=1.0)
    F.embedding_bag(tokens.T, w, mode="max", padding_idx=-4)
""")

NORMS = [
    *each("F.normalize(§)", "cube", "m, 1, 0", "v, 3, -1", "cube, inf", "m * 0", "ties, dim=0"),
    *each("F.normalize(§)", "m, eps=2", "none", "cube, dim=(1, 2)", "s, dim=0"),
    *lines("""
    F.batch_norm(m, None, None, training=True); F.batch_norm(image, None, None, v, v2, True)
    F.batch_norm(signal[:1], None, None, None, v, True, eps=0.5)
    F.batch_norm(ties.T, None, None, u, None, True); F.batch_norm(wild, None, None, v, v2, True)
    F.batch_norm(m[:1], divisors.to(m), rows.to(m), v, v2)
    F.batch_norm(image, divisors.to(image), rows.to(image) + 1, eps=0.0)
    F.batch_norm(image, *(r := [divisors.to(v), rows.to(v)]), v, v2, True, 0.3), r
    F.batch_norm(none, *(r := [divisors.to(none), rows.to(none)]), training=True), r
    F.layer_norm(cube, (4,)); F.layer_norm(cube, [3, 4], m, m2); F.layer_norm(v, (4,), None, v2)
    F.layer_norm(cube.mT, (3,), u, eps=0.5); F.layer_norm(none, (4,), v, v2)
    F.layer_norm(col, (1,)); F.layer_norm(ties, (4,), v); F.layer_norm(wild, (4,))
    F.layer_norm(double + 1e4, (4,)); F.layer_norm(m, (4,)).relu_()
    F.group_norm(image, 2, v, v2); F.group_norm(signal, 4, v); F.group_norm(m, 1, eps=0.5)
    F.group_norm(image.mT, 1, v); F.group_norm(image[:0], 2); F.group_norm(ties, 1)
    F.group_norm(signal, 2).relu_(); F.instance_norm(image); F.instance_norm(signal, weight=v)
    F.instance_norm(image, *(r := [divisors.to(v), rows.to(v)]), v, v2, True, 0.3), r
    F.instance_norm(signal, divisors.to(v), rows.to(v), v, v2, False, eps=0.5)
    F.local_response_norm(image, 3, 0.5); F.local_response_norm(signal, 2, 2.0, 0.3, 0.5)
    F.rms_norm(cube, (4,)); F.rms_norm(cube, (3, 4), m, 0.5); F.rms_norm(m * 0, (4,), v)
    F.rms_norm(m * 1e-4, (4,)); F.rms_norm(none, (4,), v); F.rms_norm(single, (4,), double[0])
    """),
]

# With other probabilities the two libraries drop different elements: see test_dropout.py.
DROPOUT = lines("""
    F.dropout(m, 0.0); F.dropout(m, 1.0); F.dropout(m, training=False); F.dropout(wild, 1.0)
    F.dropout(m * 1, 1.0, inplace=True); F.dropout(none); F.dropout(m, 0.5, False) is m
    F.dropout2d(image, 0.0); F.dropout2d(image, 1.0); F.dropout2d(image, 0.5, False)
""")

CASES = [*EMBEDDING, *NORMS, *DROPOUT]

MODULES = lines("""
    Linear(4, 2) <- cube; Linear(4, 3, bias=False) <- v; Flatten() <- cube; Flatten(0, 1) <- cube
    Unflatten(1, (2, -1)) <- m; Unflatten(-1, [1, 4]) <- v; Identity(3, bias=False) <- m
    Sequential(nn.Linear(4, 2), nn.Sequential(nn.Tanh(), nn.Linear(2, 2))) <- m
    Embedding(5, 3) <- grid; Embedding(4, 3, padding_idx=-1) <- tokens
    Embedding(4, 3, 0, 1.0, 1.0, True) <- tokens
    Embedding.from_pretrained(t.eye(4), freeze=False, padding_idx=1) <- tokens
    BatchNorm1d(4) <- m; BatchNorm1d(4, 0.1, 0.7) <- signal; BatchNorm1d(4, momentum=None) <- m
    BatchNorm1d(4, affine=False) <- m; BatchNorm1d(4, track_running_stats=False) <- signal
    BatchNorm1d(4).eval() <- m; BatchNorm1d(4, momentum=0) <- m
    BatchNorm2d(4) <- image; BatchNorm2d(4, bias=False) <- image[:1]
    BatchNorm2d(4, momentum=None) <- image * t.tensor(3.0) + 2
    BatchNorm3d(2) <- volume; InstanceNorm1d(4) <- signal[0]; InstanceNorm3d(2, 0.1) <- volume
    InstanceNorm2d(4, affine=True, track_running_stats=True) <- image
    InstanceNorm2d(4, 0.1, None, True, True, bias=False) <- image[0]; LocalResponseNorm(2) <- image
    EmbeddingBag(3, 2) <- grid; EmbeddingBag(4, 3, 1.0, mode="max", padding_idx=0) <- tokens
    EmbeddingBag.from_pretrained(t.eye(4), False, mode="sum") <- rows, labels[1:], v
    LayerNorm(4) <- cube; LayerNorm([3, 4], 0.1, bias=False) <- m
    LayerNorm((4,), elementwise_affine=False) <- v
    GroupNorm(2, 4) <- image; GroupNorm(1, 4, 0.1, False) <- m
    GroupNorm(4, 4, bias=False) <- signal; RMSNorm(4) <- cube; RMSNorm((3, 4), 0.1, False) <- cube
    Dropout().eval() <- m; Dropout(1.0, True) <- m * 1; Dropout2d(0.2).eval() <- image
    Dropout2d(1) <- image; Dropout1d(1) <- signal; Dropout3d().eval() <- volume
    AlphaDropout().eval() <- m; FeatureAlphaDropout(0.0) <- image
""")

MISTAKES = {
    "F.embedding(labels, m)": "embedding: index 3 is out of bounds for size 3",
    "F.embedding(-rows, m)": "index -2 is out of bounds",
    "F.embedding(v, m)": r"integer ids but got engine.float32. Use .long\(\)",
    "F.embedding([0, 1], m)": "tensor of ids but got list",
    "F.embedding(rows, cube)": r"2-D weight but got \(2, 3, 4\)",
    "nn.Embedding(3, 2, padding_idx=3)": "padding_idx 3 for a table of 3 rows",
    "nn.Embedding(3, 2, _weight=m)": r"weight of \(3, 2\) but got \(3, 4\)",
    "nn.Embedding.from_pretrained(v)": "2-D table",
    "F.embedding_bag(rows, m)": "a 1-D input with 1-D offsets",
    "F.embedding_bag(rows, m, labels)": r"rise from 0 to at most 4, but got \[3, 0, 3\]",
    "F.embedding_bag(grid, m, mode='min')": "not 'min'",
    "F.embedding_bag(grid, m, per_sample_weights=m[:2])": "only with mode 'sum'",
    "F.instance_norm(m[..., None])": "instance_norm needs more than 1 value per channel",
    "nn.InstanceNorm2d(4)(m)": r"\(N, C, H, W\) or \(C, H, W\) but got \(3, 4\)",
    "F.local_response_norm(m, 2)": r"\(N, C, L, \*\)",
    "F.one_hot(labels, 3)": "one_hot: index 3 is out of bounds for size 3",
    "F.one_hot(ints)": "index -7",
    "F.one_hot(v)": "int64 classes",
    "F.one_hot(rows[:0])": "Give num_classes",
    "F.normalize(ints)": "normalize needs a floating-point",
    "nn.BatchNorm1d(4)(m[:1])": r"more than 1 value per channel .* \(1, 4\)",
    "nn.BatchNorm1d(3)(m)": r"\(3, 4\), which needs a running_mean of shape \(4,\), not \(3,\)",
    "nn.BatchNorm1d(4)(image)": r"\(N, C\) or \(N, C, L\) but got \(2, 4, 7, 6\)",
    "nn.BatchNorm2d(4)(signal)": r"BatchNorm2d needs an input of \(N, C, H, W\)",
    "nn.BatchNorm1d(4)(double)": "input of engine.float64 but a running_mean of engine.float32",
    "nn.BatchNorm1d(4, eps=0)(m)": "positive eps",
    "F.batch_norm(m, None, None)": "needs both running_mean and running_var",
    "F.batch_norm(m, v, v2)": "cannot differentiate its running statistics",
    "F.batch_norm(v, None, None, training=True)": r"\(N, C, \*\) but got \(4,\)",
    "nn.LayerNorm(3)(m)": r"normalized_shape, \(3,\), but got \(3, 4\)",
    "F.layer_norm(m, (4,), u)": r"weight of shape \(4,\), not \(3,\)",
    "F.layer_norm(ints, (4,))": "layer_norm needs a floating-point",
    "nn.RMSNorm((3, 4))(v)": "rms_norm needs an input whose last sizes",
    "nn.GroupNorm(3, 4)": "4 channels into 3 groups",
    "F.group_norm(image, 3)": r"4 channels of shape \(2, 4, 7, 6\) into 3 groups",
    "nn.Dropout(1.5)": "between 0 and 1 but got 1.5",
    "F.dropout(m, -0.1, training=False)": "between 0 and 1",
    "F.dropout(ints)": "dropout needs a floating-point",
    "F.dropout2d(v)": r"\(N, C, \*\)",
    "nn.Unflatten(1, 4)": "tuple of sizes",
    "nn.Unflatten(1, (3, 2))(m)": r"unflatten: shape \[3, 2\]",
    "nn.Sequential(nn.Tanh())[1]": "Index 1 is out of range for a Sequential of 1",
    "nn.Sequential(nn.Tanh()) * 0": "1 or more times",
    "nn.ModuleList([F.relu])": "must be a Module, not function",
    "nn.ModuleList([nn.Tanh()])(m)": "ModuleList has no forward",
    "nn.ParameterList(m)": "not one tensor",
    "nn.init.xavier_uniform_(v)": r"at least 2 dimensions but got shape \(4,\)",
    "nn.init.kaiming_normal_(m, mode='fan')": "'fan_in' or 'fan_out'",
    "nn.init.calculate_gain('gelu')": "does not know 'gelu'",
    "nn.init.eye_(cube)": "eye_ needs a matrix",
    "nn.init.dirac_(cube, 4)": "split into 4 groups",
}
