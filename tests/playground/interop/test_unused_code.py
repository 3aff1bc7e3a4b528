"""A script holds only what its project uses."""

import ast
from dataclasses import replace

import pytest
import torch

from playground.model.planning.planner import make_plan
from playground.model.schedules import ConstantSchedule
from playground.project import examples
from playground.training.trainer import Trainer
from tests.playground.interop.scripts import generate, load_script


def unused_names(source):
    """The functions, constants and arguments that the script defines and never reads."""
    tree = ast.parse(source)

    def read_in(node):
        names = (x for x in ast.walk(node) if isinstance(x, ast.Name))
        return {x.id for x in names if isinstance(x.ctx, ast.Load)}

    functions = [x for x in tree.body if isinstance(x, ast.FunctionDef)]
    constants = [x.targets[0].id for x in tree.body if isinstance(x, ast.Assign)]
    unused = {*(x.name for x in functions), *constants} - read_in(tree)
    return unused.union(*({x.arg for x in f.args.args} - read_in(f) for f in functions))


@pytest.mark.parametrize("distributed", [False, True])
@pytest.mark.parametrize("name", examples.names())
def test_an_examples_script_has_nothing_that_it_does_not_use(name, distributed):
    plan = make_plan(examples.load(name))
    source = generate(plan, "torch", distributed=distributed)
    has_batch_norm = any(x.layer.kind.startswith("BatchNorm") for x in plan.nodes.values())
    assert unused_names(source) == set()
    assert ("BatchNorm" in source) == has_batch_norm
    assert ("schedule" in source.lower()) != isinstance(plan.document.schedule, ConstantSchedule)


@pytest.mark.parametrize(
    ("batch_size", "sizes"), [(13, [13, 13, 14]), (16, [16, 16, 8]), (1, [1] * 40), (64, [40])]
)
def test_a_script_makes_the_apps_batches_and_joins_a_lone_sample_only_if_one_is_left(
    batch_size, sizes
):
    document = examples.load("overfitting")
    document = replace(document, training=replace(document.training, batch_size=batch_size))
    script, net = load_script(trainer := Trainer(document), torch)
    x, y = (torch.tensor(trainer.data.train()[name].numpy()) for name in "xy")
    seen = []
    net.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
    script["train"](net, script["set_up_training"](net), x, y, "cpu")
    assert seen == sizes
    assert ("batches" in script) == (batch_size == 13)
