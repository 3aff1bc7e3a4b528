from concurrent.futures import ThreadPoolExecutor

import pytest

import engine
from engine.autograd.tracing import trace_with
from engine.nn import functional as F


def test_a_tracer_sees_a_traceable_function_with_its_defaults_and_then_the_ops_inside():
    x, calls = engine.ones(2), []

    def tracer(operation, arguments):
        calls.append((getattr(operation, "title", operation), arguments[1:]))
        return NotImplemented

    with trace_with(tracer):
        padded = F.pad(x, pad=(1, 0))
    assert padded.tolist() == [0, 1, 1]
    assert calls == [(F.pad, ((1, 0), "constant", None)), ("constant_pad", ())]


def test_a_tracer_replaces_results_only_in_its_own_thread_and_block():
    x = engine.ones(1)
    with trace_with(lambda operation, arguments: engine.zeros(1)), ThreadPoolExecutor() as pool:
        traced, in_other_thread = x + x, pool.submit(x.add, x).result()
        with pytest.raises(RuntimeError, match="already being traced"), trace_with(print):
            pass
    assert (traced.item(), in_other_thread.item(), (x + x).item()) == (0, 2, 2)
