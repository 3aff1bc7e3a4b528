"""Recurrent layers, attention and transformers.

`cube` is (2, 3, 4) and `memory` is (2, 5, 4). `queries` has 3 positions, `keys` and `values` have
5, and all three have 4 heads.
"""

from tests.engine.table.notation import each, lines

CASES = [
    *each(
        "F.scaled_dot_product_attention(queries, keys, values, §)",
        *lines("""
        None; hidden; stack[0, :3]; is_causal=True; scale=0.3; padding[:, None, None]
        hidden & labels.bool()[:, None]; (hidden & labels.bool()[:, None]).float().log()
        dropout_p=1.0; stack[:, :, None]
        """),
    ),
    *each(
        "F.scaled_dot_product_attention(§)",
        *lines("""
        m, sq, w; m, sq, w, mask; m, sq, w, flags; cube, cube, cube, is_causal=True
        keys, queries, queries, is_causal=True; queries, keys[:, :1], values[:, :1]
        queries, keys[:, :2], values[:, 2:], enable_gqa=True; m, none, none; none, m, m
        m[:, :0], sq[:, :0], w; ties * 1000, ties, m
        *[x.contiguous() for x in (queries, keys, keys.cos())], hidden, is_causal=True
        """),
    ),
    "nn.Transformer.generate_square_subsequent_mask(3)",
    "nn.Transformer.generate_square_subsequent_mask(2, 'cpu', t.float64)",
]

RECURRENT = [
    *(
        case.replace("§", kind)
        for kind in ("RNN", "LSTM", "GRU")
        for case in lines("""
        §(4, 3) <- cube; §(4, 3, 2, batch_first=True, bidirectional=True) <- memory
        §(4, 2, bias=False, batch_first=True) <- m; §(4, 2) <- cube[:1]; §(4, 2) <- cube[:, :0]
        §(4, 2, 3, dropout=1.0) <- cube; §(4, 2, 2, dropout=0.5).eval() <- cube
        §Cell(4, 2) <- m; §Cell(4, 3, bias=False) <- v
        """)
    ),
    *lines("""
    RNN(4, 5, 2, "relu", False, True) <- cube, values[0, :2, :2, :1] * w[0]
    RNN(4, 4, bidirectional=True) <- m, sq[:2]; GRU(4, 4, 2) <- cube, cube.flip(0)
    GRU(4, 4, 2, True, True, 0, True) <- cube, keys[0, :, :2]
    LSTM(4, 4, 2, bidirectional=True) <- cube, (queries[0], queries[1])
    LSTM(4, 4, 3) <- sq, [m, m2]; LSTM(4, 5, 2, bidirectional=True, proj_size=3) <- cube
    LSTM(4, 4, proj_size=3) <- m, (u[None], v[None])
    RNNCell(4, 4, True, "relu") <- m, m2; GRUCell(4, 4) <- m, m2; GRUCell(4, 4) <- v, v2
    LSTMCell(4, 4) <- m, (m2, pos); LSTMCell(4, 3) <- v, (u, col[:, 0])
    """),
]

_BATCH_FIRST = "MultiheadAttention(4, 2, batch_first=True) <- cube, memory, memory.cos(), §"
_EXTRA_KEYS = "MultiheadAttention(4, 2, 0.0, True, True, True, batch_first=True) <- §"

ATTENTION = [
    *each(
        _BATCH_FIRST,
        *lines("""
        None; padding; padding, False; attn_mask=hidden; attn_mask=stack[0, :3]
        padding, True, hidden, False; stack[:, 0], False, hidden; attn_mask=values[0].mT
        padding | flags[:2, None], False; None, False, hidden | ~labels.bool()[:, None]
        None, False, t.ones(3, 5).triu(1).bool(), is_causal=True
        padding, False, t.ones(3, 5).triu(1).bool(), is_causal=True
        None, True, t.ones(3, 5).triu(1).bool(), is_causal=True
        """),
    ),
    *each(
        "MultiheadAttention(4, 2, batch_first=True) <- cube, cube, cube, §",
        *lines("""
        None, False; padding[:, 1:4], False, sq[:3, :3]; None, False, keys[0, :, :3, :3]
        flags[:3] | flags[:2, None], False; None, False, t.ones(3, 3).triu(1).bool(), is_causal=True
        """),
    ),
    *each(_EXTRA_KEYS, "cube, memory, memory, padding, True, hidden", "m, sq, sq, ~flags, False"),
    *lines("""
    MultiheadAttention(4, 1) <- cube, cube, cube; MultiheadAttention(4, 2) <- m, sq, sq, ~flags
    MultiheadAttention(4, 4, bias=False) <- cube, queries[0], queries[1], ~mask.flip(1) & flags
    MultiheadAttention(4, 2, kdim=5, vdim=3) <- m, w, m2.T, None, True, cube, False
    MultiheadAttention(4, 2, 0.5).eval() <- m, m, m; MultiheadAttention(4, 2, 1.0) <- m, m, m
    MultiheadAttention(4, 2, batch_first=True) <- cube, memory, memory, padding | flags[:2, None]
    """),
]

_ENCODER = "nn.TransformerEncoderLayer(4, 2, 6, 0.0, batch_first=True)"
_DECODER = "nn.TransformerDecoderLayer(4, 2, 6, 0.0, batch_first=True)"
_CAUSAL = "nn.Transformer.generate_square_subsequent_mask(3, dtype=cube.dtype)"

TRANSFORMERS = lines(f"""
    TransformerEncoderLayer(4, 2, 6, 0.0) <- cube; TransformerEncoderLayer(4, 2, 6).eval() <- m
    TransformerEncoderLayer(4, 1, 6, 0.0, "gelu", 0.1, True, True, False) <- memory, None, padding
    TransformerEncoderLayer(4, 2, 6, 0.0, nn.Tanh(), 1e-5, True) <- cube, {_CAUSAL}, None, True
    TransformerEncoderLayer(4, 2, 6, 1.0, t.sin) <- cube
    TransformerEncoder({_ENCODER}, 2) <- cube, {_CAUSAL}
    TransformerEncoder({_ENCODER}, 2, nn.LayerNorm(4)) <- memory, None, padding | flags[:2, None]
    TransformerEncoder({_ENCODER}, 1) <- cube, {_CAUSAL}, is_causal=True
    TransformerDecoderLayer(4, 2, 6, 0.0, norm_first=True) <- m, memory[0], None, hidden
    TransformerDecoder({_DECODER}, 2) <- cube, memory, {_CAUSAL}, hidden, None, padding
    Transformer(4, 2, 1, 2, 6, 0.0, batch_first=True) <- memory, cube, None, {_CAUSAL}, hidden
    Transformer(4, 2, 1, 1, 6, 0.0) <- memory[0], m, None, None, None, padding[0], mask[0, :3]
""")

MODULES = [*RECURRENT, *ATTENTION, *TRANSFORMERS]

MISTAKES = {
    "nn.LSTM(3, 2)(cube)": r"LSTM needs an input of \(T, N, C\) .* 3, but got \(2, 3, 4\)",
    "nn.GRU(4, 2, batch_first=True)(v)": r"\(N, T, C\) or \(T, C\)",
    "nn.RNN(4, 2)(double)": "weights of engine.float32 but got an input of engine.float64",
    "nn.RNN(4, 2)(none)": "at least 1 step",
    "nn.GRU(4, 4)(cube, cube)": r"state h must be engine.float32 of shape \(1, 3, 4\)",
    "nn.GRU(4, 4, 3)(m, double)": r"not engine.float64 of \(3, 4\)",
    "nn.LSTM(4, 4, 3)(m, (m, sq))": r"state c must be engine.float32 of shape \(3, 4\)",
    "nn.LSTM(4, 4)(cube, m[None])": r"a pair of tensors, \(h, c\)",
    "nn.LSTM(4, 0)": "hidden_size of at least 1",
    "nn.LSTM(4, 2, 0)": "at least 1 layer",
    "nn.LSTM(4, 2, 2, dropout=2)": "between 0 and 1",
    "nn.LSTM(4, 2, proj_size=2)": "less than hidden_size",
    "nn.GRU(4, 2, proj_size=1)": "Only an LSTM",
    "nn.RNN(4, 2, nonlinearity='elu')": "'tanh' or 'relu', not 'elu'",
    "nn.GRUCell(4, 2)(cube)": r"GRUCell needs an input of \(N, C\) or \(C,\)",
    "nn.RNNCell(4, 4)(m, sq)": r"shape \(3, 4\), not engine.float32 of \(4, 4\)",
    "F.scaled_dot_product_attention(m, w, w)": r"but got \(3, 4\), \(4, 5\) and \(4, 5\)",
    "F.scaled_dot_product_attention(m, m, double)": "one dtype",
    "F.scaled_dot_product_attention(m, m, m, mask)": r"= \(3, 3\) but got \(3, 4\)",
    "F.scaled_dot_product_attention(m, sq, sq, ints)": "mask of booleans or of engine.float32",
    "F.scaled_dot_product_attention(queries, keys[:, :2], keys[:, :2])": "cannot broadcast",
    "F.scaled_dot_product_attention(queries, *[keys[:, :3]] * 2, enable_gqa=True)": "evenly",
    "nn.MultiheadAttention(4, 3)": "embed_dim 4 into 3 heads",
    "nn.MultiheadAttention(4, 2)(cube, memory, memory)": r"query \(L, N, 4\), a key \(S, N, 4\)",
    "nn.MultiheadAttention(6, 2)(m, m, m)": r"query \(L, N, 6\)",
    "nn.MultiheadAttention(4, 2)(m, m, m, flags)": r"key_padding_mask to have shape \(3,\)",
    "nn.MultiheadAttention(4, 2)(m, m, m, attn_mask=mask)": r"\(3, 3\) or \(2, 3, 3\)",
    "nn.MultiheadAttention(4, 2)(m, sq, sq, attn_mask=ints)": "mask of booleans",
    "nn.TransformerEncoderLayer(4, 2)(m, is_causal=True)": "generate_square_subsequent_mask",
    "nn.TransformerEncoderLayer(4, 2, activation='elu')": "'relu', 'gelu' or a function",
}
