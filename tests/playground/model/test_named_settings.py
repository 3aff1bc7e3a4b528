"""Changing any setting by its dotted name."""

from dataclasses import replace

import pytest

from playground import layers as L
from playground.errors import UserError
from playground.model import edits
from playground.model.named_settings import find_setting, named_settings, with_settings
from playground.model.optimizers import SGD, RMSprop
from playground.model.schedules import StepLR
from playground.project import examples
from playground.schema import format_value
from tests.playground.documents import id_of

SPIRAL = examples.load("spiral")


def layer(document, name):
    return document.graph.by_id[id_of(document, name)].layer


@pytest.mark.parametrize("name", ["spiral", "gan", "resnet-fashion", "penguins", "vae"])
def test_every_setting_reads_back_from_its_text(name):
    document = examples.load(name)
    for each in named_settings(document).values():
        assert each.setting.parse(format_value(each.value)) == each.value


def test_each_part_of_a_document_can_be_changed():
    values = {"optimizer.lr": "1e-2", "fc1.out_features": "64", "training.batch_size": " 7"}
    values |= {"fc2.bias": "off", "data.noise": "0.5", "training.clip_norm": "2"}
    changed = with_settings(SPIRAL, values)
    assert (changed.optimizer.lr, changed.training.batch_size) == (0.01, 7)
    assert (layer(changed, "fc1").out_features, layer(changed, "fc2").bias) == (64, False)
    assert (changed.data, changed.training.clip_norm) == (replace(SPIRAL.data, noise=0.5), 2)
    assert with_settings(changed, {"training.clip_norm": "none"}).training.clip_norm is None


def test_kinds_change_before_their_settings_in_whatever_order_they_come():
    values = {"optimizer.alpha": 0.5, "schedule.step_size": "9", "relu1.negative_slope": "0.2"}
    values |= {"optimizer": "rmsprop", "schedule": "StepLR", "relu1": "LeakyReLU"}
    changed = with_settings(SPIRAL, values)
    assert (changed.optimizer, changed.schedule) == (RMSprop(alpha=0.5), StepLR(step_size=9))
    assert layer(changed, "relu1") == L.LeakyReLU(0.2)


def test_another_kind_of_layer_keeps_the_settings_that_both_have():
    document = with_settings(examples.load("lenet-mnist"), {"pool1.kernel_size": 3})
    assert layer(with_settings(document, {"pool1": "AvgPool2d"}), "pool1") == L.AvgPool2d(3)


def test_the_optimizer_stands_for_every_objectives_own():
    gan = examples.load("gan")
    first, second = gan.objectives
    gan = replace(gan, objectives=(replace(first, optimizer=SGD(0.3)), second))
    changed = with_settings(gan, {"optimizer.lr": 0.125, "optimizer.beta1": 0.25})
    assert changed.objectives[0].optimizer == SGD(0.125)
    assert (changed.optimizer.lr, changed.optimizer.beta1) == (0.125, 0.25)
    own = with_settings(gan, {f"{first.name}.optimizer.lr": 0.5})
    assert (own.objectives[0].optimizer, own.optimizer) == (SGD(0.5), gan.optimizer)


def test_a_shared_block_goes_by_its_definition_and_a_tie_changes_as_one():
    resnet = with_settings(examples.load("resnet-fashion"), {"Residual.conv1.kernel_size": 5})
    assert resnet.blocks["Residual"].find(L.Conv2d).layer.kernel_size == 5
    tied = replace(
        SPIRAL, graph=edits.tie(SPIRAL.graph, id_of(SPIRAL, "fc2"), id_of(SPIRAL, "fc1"))
    )
    assert layer(with_settings(tied, {"fc2.out_features": 3}), "fc1").out_features == 3


def test_a_layer_with_the_name_of_a_part_is_still_within_reach():
    document = replace(
        SPIRAL, graph=edits.rename(SPIRAL.graph, id_of(SPIRAL, "relu1"), "optimizer")
    )
    assert layer(with_settings(document, {"layers.optimizer": "Tanh"}), "optimizer") == L.Tanh()


@pytest.mark.parametrize(
    ("wrong", "near"),
    [
        ("optimizer.lrr", "optimizer.lr"),
        ("optimiser.lr", "optimizer.lr"),
        ("lr", "optimizer.lr"),
        ("fc9.out_features", "fc1.out_features"),
        ("fc1.out_feature", "fc1.out_features"),
        ("optimizer.batch_size", "training.batch_size"),
        ("trainng.batchsize", "training.batch_size"),
    ],
)
def test_a_wrong_name_lists_the_near_ones(wrong, near):
    with pytest.raises(UserError, match=f"no setting called '{wrong}'. Did you mean .*{near}"):
        find_setting(SPIRAL, wrong)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("optimizer.lr", "fast", "a number from 0"),
        ("optimizer.lr", "nan", "a number from 0"),
        ("training.batch_size", "1.5", "a whole number"),
        ("fc1.bias", "maybe", "true or false"),
        ("optimizer", "Lion", "one of SGD, Adam"),
    ],
)
def test_a_wrong_value_names_the_setting_and_what_it_takes(name, value, expected):
    with pytest.raises(UserError, match=f"^{name}: .* must be {expected}"):
        with_settings(SPIRAL, {name: value})
