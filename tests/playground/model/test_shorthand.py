import pytest

from playground import layers as L
from playground.errors import UserError
from playground.model import edits
from playground.model.document import Document
from playground.model.editing import palette, shorthand
from tests.playground.documents import chain


def first_match(line, document=None):
    entries = shorthand.search(palette.entries(document or Document()), line)
    return entries[0].fragment.graph.nodes[0].layer


@pytest.mark.parametrize(
    ("line", "layer"),
    [
        ("conv2d", L.Conv2d()),
        ("conv 32 5 str=2 bias=no", L.Conv2d(32, 5, stride=2, bias=False)),
        ("linear output=auto", L.Linear(None)),
        ("resid 3", L.Block("Residual", 3)),
        ("residual x2", L.Block("Residual", 2)),
        ("Conv2d 16 · 5×5 /2", L.Conv2d(16, 5, 2)),
        ("conv 5x5", L.Conv2d(kernel_size=5)),
        ("conv 16, 5, stride = 2", L.Conv2d(16, 5, 2)),
        ("nn.Conv2d out_channels=4 kernel_size=1", L.Conv2d(4, 1)),
        ("lstm hidden_size=8 num_layers=2", L.LSTM(8, num_layers=2)),
        ("conv channels=4 kernel=1", L.Conv2d(4, 1)),
        ("linear 5 frozen", L.Linear(5, frozen=True)),
        ("multiheadattention nhead=2", L.MultiheadAttention(num_heads=2)),
        ("transformerencoderlayer num_heads=2", L.TransformerEncoderLayer(nhead=2)),
        ("reshape 1 28 28", L.Reshape("1 28 28")),
        ("reshape 28x28", L.Reshape("28x28")),
    ],
)
def test_settings_can_follow_a_layers_name(line, layer):
    assert first_match(line) == layer


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("bn", L.BatchNorm2d), ("fc", L.Linear), ("deconv", L.ConvTranspose2d),
        ("ce", L.CrossEntropyLoss), ("ln", L.LayerNorm), ("mha", L.MultiheadAttention),
        ("pos", L.LearnedPositions), ("global average pool", L.AdaptiveAvgPool2d),
        ("view", L.Reshape), ("sum", L.Add), ("max_pool", L.MaxPool2d), ("relu", L.ReLU),
    ],
)  # fmt: skip
def test_a_layer_is_found_by_what_people_call_it(line, kind):
    assert type(first_match(line)) is kind


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("global average pooling", L.AdaptiveAvgPool2d), ("fully connected", L.Linear),
        ("convolution", L.Conv2d), ("transposed convolution", L.ConvTranspose2d),
        ("batch normalization", L.BatchNorm2d), ("average pooling", L.AvgPool2d),
        ("concatenate", L.Concat), ("positional encoding", L.SinusoidalPositions),
    ],
)  # fmt: skip
def test_a_layers_long_name_finds_it_before_it_is_typed_to_the_end(name, kind):
    for end in range(len(name) - 5, len(name) + 1):
        assert type(first_match(name[:end])) is kind


def test_a_kernel_that_is_not_square_is_refused():
    with pytest.raises(UserError, match="Kernel size must be"):
        first_match("conv2d 8 3x5")


def test_a_number_that_ends_a_blocks_name_is_no_setting():
    document = Document(blocks={"Stage 2": edits.add(chain(L.Input()), L.Output())})
    assert first_match("stage 2", document) == L.Block("Stage 2")


@pytest.mark.parametrize(
    ("line", "reason"),
    [("conv2d 0", "Output channels must be"), ("conv2d colour=3", "It has out_channels")],
)
def test_a_setting_that_is_wrong_is_explained(line, reason):
    with pytest.raises(UserError, match=reason):
        first_match(line)


@pytest.mark.parametrize(
    ("line", "layer"),
    [
        ("formula mu + exp(0.5*logvar)*eps", L.Formula("mu + exp(0.5*logvar)*eps")),
        (
            "formula where(x >= 0, x, a*x) learned=a=0.1",
            L.Formula("where(x >= 0, x, a*x)", "a=0.1"),
        ),
        (
            "formula loss a - b summed weight=2",
            L.FormulaLoss("a - b", summed=True, coefficient=2.0),
        ),
        ("formula loss", L.FormulaLoss()),
        ("mse summed", L.MSELoss(summed=True)),
        ("conv transpose", L.ConvTranspose2d()),
    ],
)
def test_a_formula_or_a_flag_can_follow_a_layers_name(line, layer):
    assert first_match(line) == layer
