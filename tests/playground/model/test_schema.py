import math
from dataclasses import fields, replace

import pytest

from playground.data import SOURCES
from playground.errors import UserError
from playground.layers import CATALOGUE, Conv2d, Linear, MaxPool2d, MSELoss
from playground.model.document import TrainingSettings
from playground.model.optimizers import OPTIMIZERS, SGD

RECORDS = [*CATALOGUE.values(), *OPTIMIZERS.values(), *SOURCES.values(), TrainingSettings]


@pytest.mark.parametrize(
    ("kind", "values", "message"),
    [
        (
            Linear,
            {"out_features": 0},
            "Output features must be a whole number from 1 to 1,000,000, not 0.",
        ),
        (
            Linear,
            {"out_features": 2.0},
            "Output features must be a whole number from 1 to 1,000,000, not 2.0.",
        ),
        (
            Conv2d,
            {"kernel_size": True},
            "Kernel size must be a whole number from 1 to 4,096, not True.",
        ),
        (Conv2d, {"stride": None}, "Stride must be a whole number from 1 to 4,096, not None."),
        (Conv2d, {"bias": 1}, "Bias must be true or false, not 1."),
        (SGD, {"momentum": math.nan}, "Momentum must be a number from 0 to 1, not nan."),
        (SGD, {"momentum": "0.9"}, "Momentum must be a number from 0 to 1, not '0.9'."),
        (MSELoss, {"target": "x"}, "Target must be one of labels, input, not 'x'."),
        (Linear, {"size": 3}, "Linear has no setting called 'size'."),
    ],
)
def test_an_invalid_value_is_refused_with_what_was_expected(kind, values, message):
    with pytest.raises(UserError) as error:
        kind.from_values(values)
    assert str(error.value) == message


def test_limits_are_inclusive_and_a_whole_number_is_a_number():
    assert list(SGD(lr=0, momentum=1).values().items())[:2] == [("lr", 0), ("momentum", 1)]


def test_replace_cannot_bypass_the_checks():
    with pytest.raises(UserError, match="Batch size"):
        replace(TrainingSettings(), batch_size=0)


def test_an_automatic_setting_takes_none_or_its_own_type():
    assert [MaxPool2d(stride=stride).stride for stride in (None, 3)] == [None, 3]
    with pytest.raises(UserError, match="whole number"):
        MaxPool2d(stride=1.5)


def test_settings_left_out_take_their_defaults():
    assert Conv2d.from_values({"kernel_size": 5}) == Conv2d(8, 5, 1, 0, True)


@pytest.mark.parametrize("kind", RECORDS)
def test_every_field_is_a_described_setting(kind):
    """A data source is the exception: it also has fields for what was found in the data."""
    assert (
        kind().values().keys() == {x.name for x in fields(kind) if x.init}
        or kind in SOURCES.values()
    )
    for setting in kind.settings():
        assert setting.label and setting.help.endswith(".")
        assert setting.limits or setting.type not in (int, float)
