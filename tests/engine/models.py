"""Six kinds of model, as tutorials write them. `t` is the library: the engine or PyTorch.

Each function gives a network, its loss, an optimizer's constructor, and a maker of batches.
"""

from functools import partial

import numpy as np


def classes(shape, count=3):
    return lambda random: (random.standard_normal((6, *shape)), random.integers(0, count, 6))


def mlp(t):
    nn = t.nn
    net = nn.Sequential(nn.Linear(5, 16), nn.GELU(), nn.LayerNorm(16), nn.Linear(16, 3))
    optimizer = partial(t.optim.AdamW, lr=0.01)
    return net, nn.CrossEntropyLoss(label_smoothing=0.1), optimizer, classes((5,))


def cnn(t):
    nn, F = t.nn, t.nn.functional

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv1, self.conv2 = nn.Conv2d(2, 4, 3, padding="same"), nn.Conv2d(4, 6, 2)
            self.fc = nn.Linear(6, 3)

        def forward(self, x):
            x = F.max_pool2d(F.relu(self.conv1(x)), 2)
            x = F.avg_pool2d(F.leaky_relu(self.conv2(x)), 2)
            return F.log_softmax(self.fc(t.flatten(x, 1)), dim=1)

    return Net(), F.nll_loss, partial(t.optim.SGD, lr=0.05, momentum=0.9), classes((2, 8, 8))


def resnet(t):
    nn = t.nn

    class Block(nn.Module):
        def __init__(self, before, after, stride):
            super().__init__()
            self.conv1 = nn.Conv2d(before, after, 3, stride, 1, bias=False)
            self.conv2 = nn.Conv2d(after, after, 3, padding=1, bias=False)
            self.bn1, self.bn2 = nn.BatchNorm2d(after), nn.BatchNorm2d(after)
            self.relu = nn.ReLU(inplace=True)
            self.shortcut = nn.Conv2d(before, after, 1, stride) if stride > 1 else nn.Identity()

        def forward(self, x):
            out = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
            out += self.shortcut(x)
            return self.relu(out)

    head = nn.AdaptiveAvgPool2d((1, 1)), nn.Flatten(), nn.Linear(5, 3)
    net = nn.Sequential(Block(3, 3, 1), Block(3, 5, 2), *head)
    optimizer = partial(t.optim.SGD, lr=0.02, momentum=0.9, nesterov=True, weight_decay=1e-3)
    return net, nn.CrossEntropyLoss(), optimizer, classes((3, 6, 6))


def autoencoder(t):
    nn = t.nn
    net = nn.Sequential(
        nn.Conv2d(1, 4, 3, stride=2, padding=1), nn.ELU(), nn.Flatten(), nn.Linear(64, 8),
        nn.Unflatten(1, (2, 2, 2)), nn.Upsample(scale_factor=2, mode="bilinear"), nn.SiLU(),
        nn.ConvTranspose2d(2, 1, 3, stride=2, padding=1, output_padding=1), nn.Sigmoid(),
    )  # fmt: skip
    optimizer = partial(t.optim.RMSprop, lr=0.001)
    return net, nn.BCELoss(), optimizer, lambda random: (random.random((6, 1, 8, 8)),) * 2


def lstm(t):
    nn = t.nn

    class Tagger(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(7, 4, padding_idx=0)
            self.lstm = nn.LSTM(4, 5, num_layers=2, batch_first=True, bidirectional=True)
            self.fc = nn.Linear(20, 3)

        def forward(self, tokens):
            out, (h, _) = self.lstm(self.embed(tokens))
            return self.fc(t.cat([out[:, -1], h[-2], h[-1]], dim=1))

    def batch(random):
        tokens = random.integers(0, 7, (6, 5))
        return tokens, tokens[:, 0] % 3

    return Tagger(), nn.CrossEntropyLoss(), partial(t.optim.Adam, lr=0.01), batch


def transformer(t):
    nn = t.nn

    class LanguageModel(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.positions = nn.Embedding(7, 8), nn.Parameter(t.randn(5, 8))
            layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)
            self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
            self.head = nn.Linear(8, 7)
            self.register_buffer("future", t.triu(t.ones(5, 5), diagonal=1).bool())

        def forward(self, tokens):
            x = self.encoder(self.embed(tokens) + self.positions, mask=self.future)
            return self.head(x).transpose(1, 2)

    def batch(random):
        tokens = random.integers(0, 7, (6, 5))
        return tokens, (tokens + 1) % 7

    return LanguageModel(), nn.CrossEntropyLoss(), partial(t.optim.Adam, lr=0.003), batch


MODELS = [mlp, cnn, resnet, autoencoder, lstm, transformer]


def steps(t, net, criterion, make_optimizer, make_batch):
    """Train for ever, and give each step's loss."""
    optimizer, random = make_optimizer(net.parameters()), np.random.default_rng(0)
    while True:
        x, y = map(t.from_numpy, make_batch(random))
        optimizer.zero_grad()
        loss = criterion(net(x), y)
        loss.backward()
        t.nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        optimizer.step()
        yield loss.detach()
