"""Small models, as people write them, for either library. Each is a function of that library."""

import math
import random

IMAGE, SEQUENCE, FLAT, IDS = "4x8x8", "6x8", "8", "6:int64"


def model(lib, forward, **members):
    """A module with these members, whose `forward` is given the module and the inputs."""
    module = type("Net", (lib.nn.Module,), {"forward": forward})()
    for name, member in members.items():
        if isinstance(member, lib.nn.Module | lib.nn.Parameter):
            setattr(module, name, member)
        else:
            module.register_buffer(name, member)
    return module


def after(lib, input, function):
    """A model that calls a function on what its first layer gives, which has the input's shape."""
    nn = lib.nn
    first = {IMAGE: nn.Conv2d(4, 4, 1), IDS: nn.Embedding(11, 8)}.get(input, nn.Linear(8, 8))
    module = model(lib, lambda m, x: m.function(m.first(x)), first=first)
    module.function = function
    return module


def functions(t):
    """Calls without weights, by the input that they are tried on."""
    F, inf = t.nn.functional, math.inf
    causal = t.ones(6, 6).tril()

    def heads(x):
        return x.view(len(x), 6, 2, 4).transpose(1, 2)

    def scores(x):
        return heads(x) @ heads(x).transpose(-2, -1) / 2

    def in_place(x):
        x += (x + 1).sin()
        x *= 2
        return x.sub_(1).relu_()

    def without_grad(x):
        with t.no_grad():
            y = x.mean(-1, keepdim=True)
        return x - y

    anywhere = [
        F.relu, F.relu6, F.gelu, F.silu, F.mish, F.hardswish, F.hardsigmoid, F.selu, F.celu,
        F.softsign, F.logsigmoid, F.tanhshrink, F.hardtanh, F.softplus, t.tanh, t.erf, t.expm1,
        t.cos, t.square, in_place, without_grad,
        lambda x: F.leaky_relu(x, 0.2) + F.elu(x, alpha=0.5) + F.gelu(x, approximate="tanh"),
        lambda x: 0.5 * x * (1 + t.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x.pow(3)))),
        lambda x: 1 - 2 / (3 + x**2) + 2**x - (-x).clamp(min=-0.1) + x.clamp(-0.2, 0.3),
        lambda x: t.where(x > 0, x, 0.1 * x) + (x <= 0.2).float() * x + t.max(x, x * x),
        lambda x: x.masked_fill(~(x > 0) | (x > 0.5), 0.3) + t.add(x, x, alpha=-2),
        lambda x: x + (x.abs().log1p() - x).detach() + x.data,
        lambda x: x * t.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + 1e-6).type_as(x),
        lambda x: (x - x.mean(1, keepdim=True)) / (x.std(1, keepdim=True) + x.var(1, False, True)),
        lambda x: x.sum(1) + x.amax(1) + x.min(dim=1)[0] + x.norm(dim=1) + x.logsumexp(1),
        lambda x: F.normalize(x, dim=-1) + F.softmax(x, 1) + x.log_softmax(-1),
        lambda x: F.cosine_similarity(x, x.sin(), -1) + F.pairwise_distance(x, x.cos()),
        lambda x: t.cat(x.chunk(2, -1)[::-1], -1) + x.roll(3, -1) + t.cat([F.glu(x)] * 2, dim=-1),
        lambda x: t.stack([x, 2 * x, -x], 1).mean(1) + t.stack(x.unbind(1), 1),
        lambda x: x[..., 1:7:2].flatten(1)[:, [0, 1]] + x.reshape(len(x), -1)[:, -1, None],
        lambda x: x.flip(-1) + x[..., [1, 0, -1, 3, 3, 2, 7, 5]],
        lambda x: x + t.zeros_like(x) + x.new_ones(x.shape) * t.arange(8),
        lambda x: F.dropout(x, 0.3, False) + F.pad(x, (-1, 1), value=0.5),
        lambda x: x + 0.1 * t.randn_like(x) + t.rand(x.shape),
        lambda x: x.repeat_interleave(2, 1)[:, 1:5].flatten(1).view(-1, 2, 2, x[0, 0].numel()),
    ]  # fmt: skip
    images = [
        lambda x: F.max_pool2d(x, 3, 2, ceil_mode=True) + F.avg_pool2d(x, 2),
        lambda x: F.avg_pool2d(x, (3, 2), (2, 1), (1, 0), count_include_pad=False),
        lambda x: F.adaptive_avg_pool2d(x, (3, 2)) + F.adaptive_max_pool2d(x, 1),
        lambda x: x * x.mean((2, 3)).sigmoid().view(-1, 4, 1, 1).expand_as(x),
        lambda x: x.view(-1, 2, 2, 8, 8).permute(0, 2, 1, 3, 4).reshape(x.shape),
        lambda x: F.pixel_unshuffle(F.pixel_shuffle(x, 2).exp(), 4),
        lambda x: x.unfold(2, 4, 4).unfold(3, 4, 4).permute(0, 2, 3, 1, 4, 5).flatten(3),
        lambda x: F.pad(x, (1, 1, 1, 1), "reflect") + F.pad(x, (0, 2, 2, 0), "replicate"),
        lambda x: F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 2, 2)),
        lambda x: F.interpolate(x, scale_factor=2) + x.repeat(1, 1, 2, 2),
        lambda x: F.interpolate(x, (5, 11), mode="bilinear", align_corners=True),
        lambda x: (x - t.tensor([0.1, 0.2, 0.3, 0.4]).view(1, 4, 1, 1)) / 0.25,
        lambda x: F.layer_norm(x.permute(0, 2, 3, 1), (4,)).permute(0, 3, 1, 2) + x,
        lambda x: F.instance_norm(x) + F.group_norm(x, 2) + F.layer_norm(x, x.shape[2:]),
        lambda x: t.bmm(x.flatten(2), x.flatten(2).mT) + t.einsum("nchw,ndhw->ncd", x, x),
        lambda x: x.mean(dim=(1, 2, 3)),
        lambda x: x.view(-1, 8, 8).softmax(-1).view(x.shape),
    ]
    sequences = [
        lambda x: scores(x).masked_fill(causal == 0, -inf).softmax(-1) @ heads(x),
        lambda x: (scores(x) + (causal - 1) * 1e9).softmax(-1) * t.eye(6),
        lambda x: F.scaled_dot_product_attention(*[heads(x)] * 3, is_causal=True, scale=0.3),
        lambda x: F.scaled_dot_product_attention(x, x, x, (t.eye(6) + causal.T) > 0),
        lambda x: F.scaled_dot_product_attention(x, x, x, x[:, None, :, 0] > -9),
        lambda x: F.scaled_dot_product_attention(
            *[x.view(-1, 2, 3, 4)] * 3, t.arange(18.0).view(2, 3, 3).sin()
        ).view(len(x), -1),
        lambda x: t.einsum("bid,bjd,bjk->bki", x, x, x),
        lambda x: x.view(-1, 6, 2, 2, 2).permute(2, 0, 3, 1, 4)[1].transpose(1, 2).flatten(2),
        lambda x: (heads(x).reshape(-1, 6, 4) @ heads(x).reshape(-1, 6, 4).mT).view(len(x), -1),
        lambda x: F.max_pool1d(x.transpose(1, 2), 2).mT + F.avg_pool1d(x.mT, 2).mT,
        lambda x: F.interpolate(F.pad(x, (2, 1), "reflect"), scale_factor=2),
        lambda x: x.transpose(0, 1)[-1] + x[:, 0] + (x @ t.ones(8))[:, :1],
        lambda x: x.transpose(0, 1).reshape(-1, 8).log_softmax(1),
        lambda x: (x.mean(1), {"rest": x[:, 1:], "none": None}),
    ]
    return {IMAGE: anywhere + images, SEQUENCE: anywhere + sequences, FLAT: anywhere[:-1]}


def with_weights(t):
    """Models by name, each with its inputs."""
    nn, F, P = t.nn, t.nn.functional, t.nn.Parameter

    def residual():
        body = nn.Sequential(nn.Linear(8, 8), nn.Tanh())
        return model(t, lambda m, x: x + m.body(x), body=body)

    def chain(m, x):
        for layer in m.layers:
            x = layer(x)
        return x

    def dense(m, x):
        features = [x]
        for layer in m.layers.values():
            features.append(layer(features))
        return t.cat(features, 1)

    def dense_layer(width):
        return model(t, lambda m, xs: m.fc(t.cat(xs, 1)).relu(), fc=nn.Linear(width, 2))

    def drop_path(m, x):
        y = m.fc(x)
        if m.training:
            y = y * y.new_empty(len(y), 1).bernoulli_(0.8).div_(0.8)
        return x + y

    def language(m, ids, targets=None):
        x = m.body.tokens(ids) + m.body.positions(t.arange(ids.size(1)))
        logits = m.head(m.body.norm(x))
        return logits, F.cross_entropy(logits.view(-1, 11), targets.view(-1), ignore_index=-1)

    def vit(m, x):
        x = m.patches(x).flatten(2).transpose(1, 2)
        x = t.cat([m.cls_token.expand(len(x), -1, -1), x], 1) + m.pos_embed
        return m.head(m.encoder(x)[:, 0]) * m.temperature.exp()

    def vae(m, x):
        mu, log_var = m.encode(x).chunk(2, 1)
        return m.decode(mu + t.randn_like(mu) * t.exp(0.5 * log_var)).sigmoid(), mu, log_var

    def seq2seq(m, source, target):
        mask = nn.Transformer.generate_square_subsequent_mask(target.size(1))
        x, y = m.embed(source).transpose(0, 1), m.embed(target).transpose(0, 1)
        return m.transformer(x, y, tgt_mask=mask).transpose(0, 1)

    def lstm(m, x):
        zeros = t.zeros(4, len(x), 3)
        output, (hidden, cell) = m.lstm(x.transpose(0, 1), (zeros, zeros))
        return t.cat([hidden[-2], hidden[-1], cell[0], output.mean(0)], 1)

    def unrolled(m, x):
        state = t.zeros(len(x), 5)
        for step in x.unbind(1):
            state = m.cell(step, state)
        return state

    def unrolled_lstm(m, x):
        state = None
        for step in x.unbind(1)[:3]:
            state = m.cell(step, state)
        return state[0]

    closure = model(t, lambda m, x: m.function(x), fc=nn.Linear(8, 2))
    closure.function = lambda x: closure.fc(x).tanh()
    body = nn.ModuleDict(
        {"tokens": nn.Embedding(11, 8), "positions": nn.Embedding(9, 8), "norm": nn.LayerNorm(8)}
    )
    tied = model(t, language, body=body, head=nn.Linear(8, 11))
    tied.head.weight = body.tokens.weight
    layer = nn.TransformerEncoderLayer(8, 2, 16, 0.1, "gelu", 1e-6, True, True)
    shared = nn.Linear(8, 8)
    frozen = nn.Sequential(nn.Conv2d(4, 3, 3), nn.BatchNorm2d(3), nn.Flatten(), nn.Linear(108, 2))
    frozen[:2].requires_grad_(False)
    lora = nn.Linear(8, 8)
    lora.down, lora.up = P(t.randn(2, 8)), P(t.zeros(8, 2))
    return {
        "repeats": (nn.Sequential(nn.Linear(8, 8), *(residual() for _ in range(3))), FLAT),
        "list": (model(t, chain, layers=nn.ModuleList(residual() for _ in range(3))), FLAT),
        "dense": (
            model(
                t, dense, layers=nn.ModuleDict({f"l{i}": dense_layer(8 + 2 * i) for i in range(11)})
            ),
            FLAT,
        ),
        "convolutions": (
            nn.Sequential(
                nn.Conv2d(4, 6, 2, padding="same", groups=2),
                nn.BatchNorm2d(6, 1e-3, 0.3),
                nn.PReLU(6),
                nn.Conv2d(6, 4, (1, 3), (2, 1), (0, 1), padding_mode="reflect"),
                nn.GroupNorm(2, 4),
                nn.Dropout2d(0.2),
                nn.ConvTranspose2d(4, 2, 3, 2, 1, 1),
                nn.InstanceNorm2d(2, affine=True),
                nn.LayerNorm([2, 8, 16]),
                nn.Linear(16, 3),
            ),
            IMAGE,
        ),
        "conv1d": (
            model(
                t,
                lambda m, x: m.fc(m.body(x.transpose(1, 2)).transpose(1, 2)),
                fc=nn.Linear(5, 2),
                body=nn.Sequential(
                    nn.Conv1d(8, 5, 3, padding=1),
                    nn.BatchNorm1d(5),
                    nn.ReLU(),
                    nn.Dropout(0.1),
                    nn.Conv1d(5, 5, 1),
                    nn.MaxPool1d(2),
                ),
            ),
            SEQUENCE,
        ),
        "channels first": (
            nn.Sequential(nn.Conv1d(6, 3, 3), nn.Flatten(), nn.RMSNorm(18)),
            SEQUENCE,
        ),
        "drop path": (model(t, drop_path, fc=nn.Linear(8, 8)), FLAT),
        "tied language model": (tied, IDS, IDS),
        "vit": (
            model(
                t,
                vit,
                patches=nn.Conv2d(4, 8, 4, 4),
                cls_token=P(t.zeros(1, 1, 8)),
                pos_embed=P(t.randn(1, 5, 8)),
                temperature=P(t.tensor(0.1)),
                head=nn.Linear(8, 3),
                encoder=nn.TransformerEncoder(layer, 2, enable_nested_tensor=False),
            ),
            IMAGE,
        ),
        "vae": (model(t, vae, encode=nn.Linear(8, 4), decode=nn.Linear(2, 8)), FLAT),
        "seq2seq": (
            model(
                t, seq2seq, embed=nn.Embedding(11, 8, 0), transformer=nn.Transformer(8, 2, 1, 2, 16)
            ),
            IDS,
            "4:int64",
        ),
        "padding mask": (
            model(
                t,
                lambda m, x: m.attend(*[m.embed(x)] * 3, key_padding_mask=x == 10)[0],
                embed=nn.Embedding(11, 8),
                attend=nn.MultiheadAttention(8, 2, 0.1, batch_first=True),
            ),
            IDS,
        ),
        "masked mean": (
            model(
                t,
                lambda m, x: (
                    (m.embed(x) * (x != 0).unsqueeze(-1)).sum(1) / (1 + (x > 0).sum(1, True))
                ),
                embed=nn.Embedding(3, 8),
            ),
            IDS,
        ),
        "one hot": (model(t, lambda m, x: m.fc(F.one_hot(x, 7).float()), fc=nn.Linear(7, 7)), IDS),
        "label": (
            model(t, lambda m, x, y: t.cat([m.embed(y), x], -1), embed=nn.Embedding(10, 3)),
            FLAT,
            "scalar:int64",
        ),
        "lstm": (model(t, lstm, lstm=nn.LSTM(8, 3, 2, dropout=0.2, bidirectional=True)), SEQUENCE),
        "first state": (
            model(
                t,
                lambda m, x: m.gru(x, m.start.repeat(1, len(x), 1))[1].squeeze(0),
                gru=nn.GRU(8, 3, batch_first=True),
                start=P(t.randn(1, 1, 3)),
            ),
            SEQUENCE,
        ),
        "unrolled": (model(t, unrolled, cell=nn.GRUCell(8, 5)), SEQUENCE),
        "unrolled lstm": (model(t, unrolled_lstm, cell=nn.LSTMCell(8, 5)), SEQUENCE),
        "closure": (closure, FLAT),
        "bigram": (model(t, lambda m, x: m.table[x], table=P(t.randn(7, 7))), IDS),
        "siamese": (
            model(t, lambda m, x, y: (m.net(x) - m.net(y)).abs(), net=residual()),
            FLAT,
            FLAT,
        ),
        "shared": (nn.Sequential(shared, nn.ReLU(), shared, nn.LogSoftmax(1)), FLAT),
        "tied autoencoder": (
            model(t, lambda m, x: F.linear(m.fc(x).tanh(), m.fc.weight.t()), fc=nn.Linear(8, 3)),
            FLAT,
        ),
        "bare": (nn.Linear(8, 3), FLAT),
        "by hand": (
            model(
                t,
                lambda m, x: ((x - m.mean) / m.std @ m.w + m.b).masked_fill(m.mask[:6, :6] == 0, 0),
                w=P(t.randn(8, 6)),
                b=P(t.zeros(6)),
                mean=t.rand(8),
                std=1 + t.rand(8),
                mask=t.ones(9, 9).tril(),
                steps=t.tensor(3),
                unused=nn.BatchNorm1d(2),
            ),
            SEQUENCE,
        ),
        "lora": (model(t, lambda m, x: m.fc(x) + x @ m.fc.down.T @ m.fc.up.T, fc=lora), SEQUENCE),
        "frozen": (frozen, IMAGE),
    }


def refused(t):
    """Functions that no graph can keep, each after a part of the reason."""
    F = t.nn.functional

    class Reverse(t.autograd.Function):
        backward = staticmethod(lambda ctx, grad: -grad)
        forward = staticmethod(lambda ctx, x: x * 1.5)

    def assign(x):
        x[:, 0] = 0
        return x

    def write_through_view(x):
        x.view(-1, 2, 4).relu_()
        return x * 2

    return [
        ("reads a tensor's values", lambda x: x if x.sum() > 0 else -x),
        ("reads a tensor's values", lambda x: x / x.max().item()),
        ("reads a tensor's values", lambda x: x + t.from_numpy(x.detach().numpy())),
        ("cumsum has no card", lambda x: x.cumsum(1)),
        ("across the samples", lambda x: x - x.mean(0)),
        ("across the samples", lambda x: x @ x.T),
        ("across the samples", lambda x: x.softmax(0)),
        ("across the samples", lambda x: x + x[:1]),
        ("differs between samples", lambda x: x + t.arange(len(x))[:, None]),
        ("compute something else", lambda x: x / len(x)),
        ("compute something else", lambda x: (x * 9).long() * x),
        ("another batch size", lambda x: x.relu() if len(x) > 2 else x),
        ("another batch size", lambda x: x.tanh() if len(x) == 3 else x),
        ("in evaluation mode too", lambda x: F.dropout(x, 0.2)),
        ("random number from Python", lambda x: x * (1 + (random.random() > 2))),
        ("no port for result 2", lambda x: x * x.max(1, keepdim=True)[1]),
        ("changes a gradient", lambda x: x.register_hook(lambda g: g.clamp(-99, 99)) and x),
        ("assigning to a part", assign),
        ("writes in place to a view", write_through_view),
        ("backward pass of its own|could not be followed", lambda x: Reverse.apply(x) + 1),
    ]
