"""Small generating networks of the kinds that no example has."""

from playground import layers as L
from playground.data import Plane
from playground.model.document import Document, Objective, TrainingSettings
from playground.project import examples
from tests.playground.documents import network

EXAMPLES = "vae", "gan", "diffusion", "siamese", "seq2seq-sort", "unet-shapes", "vit-fashion"
_TRAINING = TrainingSettings(16)


def point_autoencoder(width):
    """An autoencoder of the ring, whose latent has `width` values and a penalty of its own."""
    graph = network(
        x=L.Input(), code=L.Linear(width), out=L.Linear(2), loss=L.MSELoss(target="input"),
        zero=L.Constant(0, str(width)), small=(L.MSELoss(), "code", "zero"),
        samples=(L.Generate(), "out", "code"),
    )  # fmt: skip
    return Document(graph, data=Plane("ring"), training=_TRAINING)


def conditional_autoencoder():
    """An autoencoder of the ring, whose decoder is also given each point's class."""
    graph = network(
        x=L.Input(), code=L.Linear(2), label=L.Input("y"), embed=L.Embedding(2),
        add=(L.Add(), "code", "embed"), loss=L.MSELoss(target="input"),
        samples=(L.Generate(), "add", "code"),
    )  # fmt: skip
    return Document(graph, data=Plane("ring"), training=_TRAINING)


def _gan(data, generator, loss, real_label, latent=()):
    graph = network(
        x=L.Input(), flat=L.Flatten(), critic=L.Linear(1), yes=L.Constant(real_label),
        real=(loss, "critic", "yes"), noise=L.Noise("3"), **generator, flat2=L.Flatten(),
        detach=L.Detach(), critic2="critic", no=L.Constant(1 - real_label),
        fake=(loss, "critic2", "no"), critic3=("critic", "flat2"), fool=(loss, "critic3", "yes"),
        samples=(L.Generate(), "made", *latent),
    )  # fmt: skip
    fool = next(node.id for node in graph.nodes if node.name == "fool")
    objectives = Objective("Critic"), Objective("Maker", losses=(fool,))
    return Document(graph, data=data, training=_TRAINING, objectives=objectives)


def point_gan(loss, real_label=1, latent=()):
    return _gan(Plane("ring"), {"made": L.Linear(2)}, loss, real_label, latent)


def image_gan():
    generator = {"fc": L.Linear(784), "made": L.Reshape("1, 28, 28")}
    return _gan(examples.load("vae").data, generator, L.BCEWithLogitsLoss(), 1)


def image_diffusion(levels=200):
    graph = network(
        x=L.Input(), diffuse=L.AddNoise(levels), conv=L.Conv2d(1, 3, padding=1),
        loss=(L.MSELoss(), "conv", "diffuse.noise"), samples=(L.Generate("denoising"), "conv"),
    )  # fmt: skip
    return Document(graph, data=examples.load("vae").data, training=_TRAINING)
