"""Tables whose labels are noise, and a network that memorises them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from playground import layers as L
from playground.data import opening
from playground.model.document import Document, TrainingSettings
from playground.model.optimizers import Adam
from tests.playground.documents import chain

NAMES = [f"x{i}" for i in range(12)]


def noise(count, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(count, len(NAMES))).round(4), columns=NAMES)
    return frame.assign(label=rng.choice(["a", "b"], count))


def table(frame, like=None, **settings):
    frame.to_csv("a.csv", index=False)
    result = opening.open_data(opening.OpenDataRequest(Path("a.csv"), like=like, lenient=True))
    return replace(result.source, **settings).fit()


def overfitter(source):
    layers = L.Input(), L.Flatten(), L.Linear(256), L.ReLU(), L.Linear(2), L.CrossEntropyLoss()
    return Document(
        chain(*layers), data=source, optimizer=Adam(0.02), training=TrainingSettings(512)
    )


def train(session, steps=80):
    for _ in range(steps):
        session.step()
    return session


def use(session, source):
    return session.edit(replace(session.trainer.plan.document, data=source))
