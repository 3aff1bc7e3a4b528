"""File > Load Weights."""

import numpy as np
from safetensors.numpy import save_file

from tests.playground.training.test_pretrained import given_weights, weights_of


def load(app, weights, path):
    save_file(weights, path)
    app.files.load_weights()
    app.choose(path)
    app.settle()


def test_a_file_that_partly_fits_is_loaded_only_after_a_question(app, tmp_path):
    given, before = given_weights(app.editor.document), weights_of(app.worker.server.project)
    *fitting, last = given
    load(app, given | {last: np.ones(7, np.float32)}, tmp_path / "w")
    assert f"{last} is 7, not" in app.answer("Cancel")
    np.testing.assert_equal(weights_of(app.worker.server.project), before)
    assert not (app.files.is_modified or app.editor.is_pretrained)
    load(app, {name: given[name] for name in fitting}, tmp_path / "w")
    assert "is missing" in app.answer("Load What Fits")
    app.settle()
    np.testing.assert_equal(weights_of(app.worker.server.project), given | {last: before[last]})
    assert app.files.is_modified
    assert app.editor.is_pretrained


def test_a_refused_file_leaves_the_project_unmodified(app, tmp_path):
    load(app, {"other": np.ones(2)}, tmp_path / "w")
    assert "none was loaded" in app.answer("OK")
    assert not app.files.is_modified
