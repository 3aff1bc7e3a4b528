"""A small network with every kind of state, and helpers that drive its session."""

from dataclasses import replace

from playground import layers as L
from playground.data import Plane
from playground.model.document import Document, TrainingSettings
from playground.model.optimizers import Adam
from playground.model.schedules import CosineAnnealingLR
from playground.training.replay.log import SavedRun
from playground.training.replay.session import Session
from tests.playground.documents import chain

_LAYERS = L.Linear(6), L.BatchNorm1d(), L.ReLU(), L.Dropout(0.3), L.Linear(2)
STATEFUL = Document(
    chain(L.Input(), *_LAYERS, L.CrossEntropyLoss()), data=Plane("moons", size=40),
    optimizer=Adam(0.01), schedule=CosineAnnealingLR(), training=TrainingSettings(8),
)  # fmt: skip


def started(document, steps=0):
    """Open a session for a document, and train it for some steps."""
    session = Session([SavedRun(document)])
    for _ in range(steps):
        session.step()
    return session


def state_bytes(trainer):
    """Return a trainer's state, to compare bit for bit.

    The loss is left out, because a file does not keep one that is not finite.
    """
    return vars(replace(trainer.state(with_history=False), loss=None))


def train_and_reset(session, steps):
    for _ in range(steps):
        session.step()
    session.reset()
