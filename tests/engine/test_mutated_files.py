"""Whatever is done to a file, `load` gives a value or its own error, in little time and memory."""

import io
import json
import os
import pickle
import pickletools
import random
import time
import tracemalloc

import pytest
import safetensors.numpy
import torch

import engine
from engine.serialization.errors import LoadError
from engine.serialization.torch_objects import ALLOWED_NAMES
from tests.engine.torch_files import load, members_of, plain_values, written, zipped

MUTATIONS = int(os.environ.get("MUTATIONS", "300"))
MAX_SECONDS, MAX_BYTES = 2, 8 * 2**20

NUMBERS = [0, 1, -1, 2, 3, 255, 2**31 - 1, 2**31, 2**40, 2**62, 2**63, -(2**63), 2**200]
LITERALS = [*NUMBERS, 1.5, None, True, "", "0", "cuda:9", "O8", "U0", ">"]
INSTRUCTIONS = [
    *(pickle.dumps(value, 2)[2:-1].removesuffix(b"q\0") for value in LITERALS),
    *("c{}\n{}\n".format(*name.rsplit(".", 1)).encode() for name in sorted(ALLOWED_NAMES)),
    *(opcode.code.encode("latin-1") for opcode in pickletools.opcodes if not opcode.arg),
    *(b"h%c" % index for index in range(40)),
]


def tensors(t):
    grid = t.arange(6.0).view(2, 3)
    return [grid, grid.t()[1:], t.nn.Parameter(t.ones(2)), grid > 1, t.zeros(0, 2).long()]


def sample(rng):
    """A small value, so that a change is likely to reach any part of it."""
    narrow = [torch.ones(2).to(x) for x in (torch.bfloat16, torch.float8_e4m3fn)]
    narrow[0].note = "text"
    choices = [tensors(torch), narrow, torch.nn.BatchNorm1d(1).state_dict()] * 3
    return rng.choice([*choices, *plain_values(torch).values()])


def changed_bytes(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        start, length = rng.randrange(len(content)), rng.choice([1, 1, 2, 4, 8])
        new = rng.choice([rng.randbytes(length), bytes(length), b"\xff" * length])
        content[start : start + rng.choice([length] * 6 + [0, 20])] = new
    return bytes(content)


def changed_opcodes(content, rng, start=0):
    """Change the pickle at `start`: replace, insert, drop or repeat whole instructions."""
    (stream := io.BytesIO(content)).seek(start)
    starts = [position for _, _, position in pickletools.genops(stream)]
    parts = [content[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)]
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        index = rng.randrange(len(parts) - 1)
        new = rng.choice(rng.choice([INSTRUCTIONS, INSTRUCTIONS[: len(NUMBERS)], parts[:-1]]))
        parts[index] = rng.choice([new, new, new, new + parts[index], b"", parts[index] * 2])
    return content[:start] + b"".join(parts)


def changed_json(value, rng):
    if not (isinstance(value, list | dict) and value and rng.random() < 0.9):
        return rng.choice([*LITERALS, [], {}, [value], {"tuple": [value, value]}, {"set": value}])
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = changed_json(value[key], rng)
    return value


def zip_bytes(rng):
    return changed_bytes(zipped(members_of(written(sample(rng))), rng.choice([0, 8])), rng)


def zip_pickle(rng):
    members = members_of(written(sample(rng), "zip", rng.randint(1, 5)))
    change = rng.choice([changed_bytes, changed_opcodes, changed_opcodes])
    return zipped(members | {"data.pkl": change(members["data.pkl"], rng)})


def old_layout(rng):
    stream = io.BytesIO(content := written(sample(rng), "old", rng.randint(1, 5)))
    for _ in range(rng.choice([2, 3, 3, 3, 3, 4])):
        list(pickletools.genops(stream))
    if rng.random() < 0.5:
        return changed_bytes(content, rng)
    return changed_opcodes(content, rng, stream.tell())


def own_format(rng):
    values = plain_values(engine) | {"arrays": tensors(engine), "scalars": []}
    engine.save([values[rng.choice(list(values))], tensors(engine)], file := io.BytesIO())
    content = file.getvalue()
    if rng.random() < 0.3:
        return changed_bytes(content, rng)
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    structure = changed_json(json.loads(header["__metadata__"]["engine"]), rng)
    return safetensors.numpy.save(
        safetensors.numpy.load(content), {"engine": json.dumps(structure)}
    )


@pytest.mark.slow
@pytest.mark.parametrize("mutate", [zip_bytes, zip_pickle, old_layout, own_format])
def test_a_mutated_file_is_loaded_or_refused(mutate):
    loaded = 0
    load(written(0))  # The reader's imports are not to be counted.
    for seed in range(MUTATIONS):
        content = mutate(random.Random(seed))
        tracemalloc.start()
        started = time.process_time()
        try:
            repr(load(content, map_location="cpu"))  # Printing reads the tensors.
            loaded += 1
        except LoadError as error:
            assert str(error).endswith(".") and len(str(error)) < 600, seed
        except Exception as error:
            error.add_note(f"The seed was {seed}.")
            raise
        finally:
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        assert peak < MAX_BYTES and time.process_time() - started < MAX_SECONDS, seed
    print(f"{loaded} of {MUTATIONS} loaded.")
    assert 0.02 < loaded / MUTATIONS < 0.6
