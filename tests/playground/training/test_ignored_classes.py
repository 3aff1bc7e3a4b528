"""Health names a rare class that is ignored, and offers the class weights that mend it."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from playground import layers as L
from playground.api.project import Project
from playground.cli import main
from playground.model import edits
from playground.probes.results import RegressionFitProbe
from playground.project import examples, read_project
from playground.training.diagnostics.health import Diagnosis
from playground.training.trainer import Trainer
from tests.playground.lopsided import Clusters, classifier
from tests.playground.probing import probe_result
from tests.playground.pytorch_reference import trained
from tests.playground.training.test_health import ever_found, seeded


def findings_at_stop(document, steps=60):
    trainer = trained(document, steps)
    assert trainer.monitor.findings == ()
    trainer.evaluator.evaluate()
    return trainer.monitor.findings


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_the_example_ignores_its_rare_class_until_the_offered_weights_are_used(seed):
    document = seeded("rare-class", seed)
    trainer = trained(document, 900)
    (finding,) = trainer.monitor.findings
    scores = trainer.evaluator.evaluate()
    assert finding.diagnosis is Diagnosis.IGNORED_CLASS and "'rare'" in finding.evidence
    assert scores.accuracy > 0.95 and scores.classes.recall[1] < 0.1
    mended = replace(document, graph=edits.set_layer(document.graph, *finding.path, finding.repair))
    trainer = Trainer(mended, trainer.state())
    for _ in range(300):
        trainer.step()
    assert trainer.evaluator.evaluate().classes.balanced_accuracy > 0.87
    assert trainer.monitor.findings == () and ever_found(mended) == {}


@pytest.mark.parametrize(
    ("counted", "end", "repair"),
    [
        (True, L.CrossEntropyLoss(label_smoothing=0.1), {"weight": "balanced"}),
        (False, L.CrossEntropyLoss(), {"weight": "0.5263158, 10"}),
        (False, L.BCEWithLogitsLoss(), {"pos_weight": "0.05263158, 19"}),
    ],
)
def test_a_short_run_is_told_when_it_stops_and_is_offered_weights(counted, end, repair):
    (finding,) = findings_at_stop(classifier(Clusters((285, 15), records_counts=counted), end))
    assert "of the 22 test samples of 'b' (5% of the training set)" in finding.evidence
    assert finding.repair == replace(end, **repair)


@pytest.mark.parametrize(
    ("loss", "advice"),
    [
        (L.CrossEntropyLoss(weight="9, 1"), "a larger weight"),
        (L.MSELoss(), "takes no class weights"),
    ],
)
def test_weights_are_not_offered_twice_or_to_a_loss_without_them(loss, advice):
    (finding,) = findings_at_stop(classifier(Clusters((285, 15)), loss))
    assert finding.repair is None and advice in finding.advice


@pytest.mark.parametrize("data", [Clusters((150, 150)), Clusters((285, 15), (200, 2))])
def test_nothing_is_said_of_even_classes_or_of_one_that_is_hardly_tested(data):
    assert findings_at_stop(classifier(data)) == ()


def test_an_untrained_network_is_not_blamed():
    assert findings_at_stop(examples.load("rare-class"), 0) == ()


def train_json(capsys, *arguments):
    assert main(["train", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.slow
def test_an_early_stopped_table_reports_the_class(tmp_path, capsys):
    rng = np.random.default_rng(0)
    rows = (f"{a},{b},{'fault' if c < 0.05 else 'ok'}" for a, b, c in rng.random((600, 3)))
    (path := tmp_path / "parts.csv").write_text("\n".join(["a,b,state", *rows]))
    report = train_json(capsys, "--data", path)
    assert [x["kind"] for x in report["findings"]] == ["ignored_class"]
    assert "'fault'" in report["findings"][0]["evidence"]
    assert report["metrics"]["recall"] == {"fault": 0, "ok": 1}
    assert report["test_accuracy"] == report["baseline_accuracy"] > 0.9


@pytest.mark.slow
def test_several_targets_have_mae_and_r2_in_their_own_units(tmp_path, capsys):
    x = np.random.default_rng(0).random((300, 4))
    table = np.column_stack([x[:, :2], 900 + 500 * (x[:, 0] + x[:, 2]), x[:, 1] - x[:, 3] / 9])
    np.savetxt(path := tmp_path / "t.csv", table, delimiter=",", header="a,b,p,q", comments="")
    saved = tmp_path / "t.playground"
    report = train_json(
        capsys, "--data", path, "--target", "p", "--target", "q", "--steps", 50, "--save", saved
    )
    (project := Project(read_project(saved))).train(0)
    pairs = np.stack(list(probe_result(project.session.trainer, RegressionFitProbe()).values()), -1)
    for key, score in (("mae", metrics.mean_absolute_error), ("r2", metrics.r2_score)):
        each = score(pairs[:, 0], pairs[:, 1], multioutput="raw_values")
        assert [x[key] for x in report["errors"]] == pytest.approx(each, rel=1e-4)
        assert report["metrics"][key] == pytest.approx(each.mean(), rel=1e-4)
