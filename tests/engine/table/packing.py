"""Sequences of different lengths: padded, packed, and run through recurrent layers."""

from tests.engine.table.notation import lines


def with_rnn_utils(text):
    return lines(text.replace("rnn.", "nn.utils.rnn."))


SORTED = "rnn.pack_padded_sequence(keys[0], [4, 4, 2, 1, 1])"
UNSORTED = "rnn.pack_padded_sequence(keys[1], [2, 5, 1, 2], True, False)"

CASES = with_rnn_utils(f"""
    {SORTED}; {UNSORTED}; rnn.pack_padded_sequence(grid, labels[:2] + 1, batch_first=True)
    rnn.pad_packed_sequence({SORTED}); rnn.pad_packed_sequence({UNSORTED}, True, -1.5, 7)
    rnn.pad_packed_sequence({UNSORTED}.double()); rnn.pad_packed_sequence({SORTED}, True)
    rnn.pad_sequence([m, sq, none]); rnn.pad_sequence((u, v), True, 9, "left")
    rnn.pad_sequence([labels, rows], padding_value=-100); rnn.pad_sequence([flags, flags[:1]])
    rnn.unpad_sequence(cube, labels[:2], True); rnn.unpad_sequence(cube * 1, rows[:3])
    rnn.pack_sequence([v, u]); rnn.unpack_sequence(rnn.pack_sequence([m, sq, m2[:1]], False))
    nn.utils.parameters_to_vector([m.contiguous(), s, v])
""")

MODULES = with_rnn_utils(f"""
    RNN(4, 3) <- {SORTED}; RNN(4, 2, 2, "relu", bidirectional=True) <- {UNSORTED}
    LSTM(4, 3, 2, batch_first=True, bidirectional=True) <- {UNSORTED}
    LSTM(4, 4, 2) <- {UNSORTED}, (stack[..., :4], keys[:, 0, 1:])
    LSTM(4, 3, proj_size=2, bidirectional=True) <- {SORTED}
    GRU(4, 4, bidirectional=True) <- {UNSORTED}, stack[..., 1:]
""")

MISTAKES = dict(
    zip(
        with_rnn_utils(f"""
        rnn.pack_padded_sequence(m, [1, 2, 3, 3]); rnn.pack_padded_sequence(m, [3, 2, 1, 0])
        rnn.pack_padded_sequence(m, []); rnn.pad_packed_sequence({SORTED}, total_length=3)
        rnn.pad_sequence([]); rnn.pad_sequence([v], padding_side="top"); nn.GRU(3, 2)({SORTED})
        """),
        [
            "Pass enforce_sorted=False",
            "lengths from 1 to 3",
            "a length for each sequence",
            "3 cannot hold 4 steps",
            "at least one sequence",
            "not 'top'",
            "its input_size, 3",
        ],
        strict=True,
    )
)
