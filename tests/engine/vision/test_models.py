import hashlib
import io
import pickle
import zlib

import numpy as np
import pytest
import torch
from PIL import Image

import engine
from engine import nn
from engine.vision import models
from engine.vision.models import weights
from engine.vision.models.vision_transformer import ConvStemConfig
from tests.engine.oracle import assert_same

# From torchvision 0.29: a CRC of the keys and shapes, and the logits of one image after seed 0.
SEEDED = {
    "resnet18(num_classes=3)": (521925097, [0.2599, 0.4764, -0.5115]),
    "resnet50(num_classes=3, zero_init_residual=True)": (2176472636, [0.5063, -0.1256, 0.3046]),
    "ResNet(models.resnet.Bottleneck, [1, 2, 1, 2], 3, False, 2, 8, [False, True, True])": (
        2702868366,
        [-0.2684, -0.5505, 0.1765],
    ),
    "mobilenet_v2(num_classes=3, width_mult=0.35)": (1044474456, [0.0714, -0.2724, -0.2135]),
    "alexnet(num_classes=3)": (1373460798, [0.0087, 0.0116, -0.0053]),
    "vgg11_bn(num_classes=3)": (2891355269, [0.9543, -2.1641, 0.3771]),
    "squeezenet1_0(num_classes=3)": (2655936164, [0.1549, 0.6264, 0.0826]),
    "squeezenet1_1(num_classes=3)": (4103642100, [0.4004, 0.0721, 0.0975]),
    "densenet121(num_classes=3)": (3348594682, [0.2071, -0.1811, -0.4583]),
    "DenseNet(4, (2, 3), 8, 2, 0.2, 3, True)": (3218031124, [0.099, 0.1658, 0.1572]),
    "VisionTransformer(64, 16, 2, 2, 16, 32, 0.1, 0.1, 3)": (641035546, [-3.3007, -2.9785, 0.6019]),
    "vision_transformer.VisionTransformer(64, 4, 1, 2, 8, 16, 0, 0, 3, 5, "
    "conv_stem_configs=STEM)": (3158236808, [-2.1657, 1.1979, 0.0756]),
}
STEM = [ConvStemConfig(4, 3, 2), ConvStemConfig(6, 2, 2, norm_layer=None)]
PARAMETERS = {
    "resnet18": 11_689_512, "resnet34": 21_797_672, "resnet50": 25_557_032,
    "resnet101": 44_549_160, "resnet152": 60_192_808, "resnext50_32x4d": 25_028_904,
    "resnext101_32x8d": 88_791_336, "resnext101_64x4d": 83_455_272, "wide_resnet50_2": 68_883_240,
    "wide_resnet101_2": 126_886_696, "vgg11": 132_863_336, "vgg11_bn": 132_868_840,
    "vgg13": 133_047_848, "vgg13_bn": 133_053_736, "vgg16": 138_357_544, "vgg16_bn": 138_365_992,
    "vgg19": 143_667_240, "vgg19_bn": 143_678_248, "alexnet": 61_100_840, "mobilenet_v2": 3_504_872,
    "squeezenet1_0": 1_248_424, "squeezenet1_1": 1_235_496, "densenet121": 7_978_856,
    "densenet161": 28_681_000, "densenet169": 14_149_480, "densenet201": 20_013_928,
    "vit_b_16": 86_567_656, "vit_b_32": 88_224_232, "vit_l_16": 304_326_632,
    "vit_l_32": 306_535_400,
}  # fmt: skip


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache folder, and no real address to download from."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(weights, "MIRROR", f"{tmp_path.as_uri()}/nothing/")
    return tmp_path / "hub" / "checkpoints"


def saved_by_pytorch(state):
    torch.save(state, buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize("case", SEEDED)
def test_a_seed_gives_torchvisions_network(case):
    engine.manual_seed(0)
    network = eval(f"models.{case}")
    if isinstance(network, models.VisionTransformer):  # Its head's zeros would hide all the rest.
        assert not any(p.any() for p in network.heads.head.parameters())
        nn.init.normal_(network.heads.head.weight)
    with engine.no_grad():
        logits = network(engine.randn(4, 3, 64, 64))
    shapes = [(key, tuple(value.shape)) for key, value in network.state_dict().items()]
    assert zlib.crc32(str(shapes).encode()) == SEEDED[case][0]
    assert logits[0].tolist() == pytest.approx(SEEDED[case][1], abs=2e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", PARAMETERS)
def test_each_network_has_its_published_size(name, monkeypatch):
    for draw in ("uniform_", "normal_"):  # Drawing a hundred million weights takes seconds.
        monkeypatch.setattr(engine.Tensor, draw, lambda self, *args, **kwargs: self)
    assert sum(p.numel() for p in getattr(models, name)().parameters()) == PARAMETERS[name]


@pytest.mark.slow
def test_weights_in_pytorchs_cache_are_used_without_a_download(cache):
    state = models.mobilenet_v2().state_dict()
    # The older of the published files have no counts of batches.
    stored = {k: torch.tensor(v.numpy()) + 1 for k, v in state.items() if "num_batches" not in k}
    cache.mkdir(parents=True)
    (cache / "mobilenet_v2-7ebf99e0.pth").write_bytes(saved_by_pytorch(stored))
    loaded = models.mobilenet_v2(weights="DEFAULT").state_dict()
    for key, value in stored.items():
        assert_same(loaded[key], value, key)
    with pytest.raises(
        RuntimeError, match=r"(?s)mobilenet_v2-b0353104\.pth.*put it in.*checkpoints"
    ):
        models.mobilenet_v2(pretrained=True, progress=False)


@pytest.mark.parametrize(
    ("case", "key", "published_key"),
    [
        ("DenseNet(2, (1,), 2)", "denselayer1.norm1.bias", "denselayer1.norm.1.bias"),
        ("DenseNet(2, (1,), 2)", "denselayer1.conv1.weight", "denselayer1.conv.1.weight"),
        ("DenseNet(2, (1,), 2)", "denselayer1.norm2.running_var", "denselayer1.norm.2.running_var"),
        ("DenseNet(2, (1,), 2)", "denselayer1.conv2.weight", "denselayer1.conv.2.weight"),
        ("VisionTransformer(4, 2, 1, 1, 2, 2)", "mlp.0.weight", "mlp.linear_1.weight"),
        ("VisionTransformer(4, 2, 1, 1, 2, 2)", "mlp.3.bias", "mlp.linear_2.bias"),
    ],
)
def test_the_older_keys_of_published_weights_are_understood(case, key, published_key):
    network = eval(f"models.{case}")
    state = {name: engine.full_like(x, 7) for name, x in network.state_dict().items()}
    stored = {name.replace(key, published_key): x for name, x in state.items()}
    assert stored.keys() != state.keys()
    network.load_state_dict(stored)
    assert all((x == 7).all() for x in network.state_dict().values())


def test_a_memory_efficient_densenet_runs_layers_again_for_the_same_gradients():
    gradients, runs = [], []
    for memory_efficient in (False, True):
        engine.manual_seed(0)
        network = models.DenseNet(2, (2,), 4, memory_efficient=memory_efficient)
        network(engine.randn(2, 3, 16, 16)).square().sum().backward()
        gradients.append([p.grad for p in network.parameters()])
        runs.append(network.features.denseblock1.denselayer2.norm1.num_batches_tracked.item())
    engine.testing.assert_close(*gradients)
    assert runs == [1, 2]


def test_unsuitable_sizes_and_versions_are_explained():
    with pytest.raises(ValueError, match="patch_size, 16, must divide image_size, 30"):
        models.vit_b_16(image_size=30)
    with pytest.raises(ValueError, match=r"\(N, 3, 4, 4\) but got \(1, 3, 2, 8\)"):
        models.VisionTransformer(4, 2, 1, 1, 2, 2)(engine.zeros(1, 3, 2, 8))
    with pytest.raises(ValueError, match=r"'1_0', '1_1'.*not '2'"):
        models.SqueezeNet("2")


@pytest.fixture
def tiny(server, monkeypatch):
    """A builder of one-weight networks, whose versions are on the server, and its weights."""
    stems = []
    for value in (1.0, 2.0):
        content = saved_by_pytorch({"weight": torch.tensor([[value]])})
        stems.append(f"tiny-{hashlib.sha256(content).hexdigest()[:8]}")
        server.files[f"{stems[-1]}.pth"] = content
    monkeypatch.setattr(weights, "MIRROR", *server.at("good"))
    versions = weights.published("Tiny_Weights", *stems)
    return weights.builder(versions, lambda num_classes=1: nn.Linear(1, 1, False)), versions


def test_each_way_of_asking_for_weights_downloads_them_once(tiny, server, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    build, versions = tiny
    first = [build(True, False), build(pretrained=True), build(weights="IMAGENET1K_V1")]
    assert not capsys.readouterr().err
    second = [build(versions.DEFAULT), build(weights="Tiny_Weights.DEFAULT", num_classes=1000)]
    assert "100%" in capsys.readouterr().err
    assert [network.weight.item() for network in first + second] == [1, 1, 1, 2, 2]
    assert abs(build(pretrained=False).weight.item()) < 1
    assert len(server.requests) == 2


def test_a_download_with_another_hash_is_not_kept(tiny, server, monkeypatch, cache):
    monkeypatch.setattr(weights, "MIRROR", *server.at("wrong"))
    with pytest.raises(RuntimeError, match="SHA-256 differs"):
        tiny[0](weights="DEFAULT")
    assert not list(cache.iterdir())


def test_unsuitable_weights_are_explained():
    with pytest.raises(ValueError, match=r"one of ResNet18_Weights.*Got ResNet34_Weights"):
        models.resnet18(weights=models.ResNet34_Weights.DEFAULT)
    with pytest.raises(ValueError, match=r"1000 classes, not 2\. .* replace the last layer"):
        models.resnet18(weights="DEFAULT", num_classes=2)
    with pytest.raises(NotImplementedError, match="categories"):
        models.ResNet18_Weights.DEFAULT.meta["categories"]


@pytest.mark.parametrize(("version", "side"), [("IMAGENET1K_V1", 256), ("DEFAULT", 232)])
def test_weights_come_with_the_transform_for_their_inputs(version, side):
    photo = Image.fromarray(np.random.default_rng(0).integers(256, size=(9, 9, 3), dtype="uint8"))
    middle = slice((side - 224) // 2, (side + 224) // 2)
    pixels = np.array(photo.resize((side, side), Image.BILINEAR))[middle, middle] / 255
    expected = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    chosen = pickle.loads(pickle.dumps(models.ResNet50_Weights[version]))
    assert_same(chosen.transforms()(photo), torch.tensor(expected).permute(2, 0, 1).float())
