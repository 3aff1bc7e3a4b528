"""Each class's scores, the curves and the regression scores, against scikit-learn."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn import metrics
from sklearn.calibration import calibration_curve

from playground import layers as L
from playground.cli.scores import score_lines, scores_json
from playground.data import Plane
from playground.model.document import Document
from playground.probes.class_scores import ClassScoresProbe
from playground.probes.results import ConfusionProbe, MistakesProbe
from playground.project import examples
from playground.training.metrics import classes, history
from playground.training.metrics.thresholds import calibrate, count_by_threshold
from playground.ui.widgets.formatting import format_scores
from tests.playground.documents import chain
from tests.playground.lopsided import Clusters, classifier
from tests.playground.probing import probe_result
from tests.playground.pytorch_reference import torch_net, trained

pytestmark = pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")

THREE = Clusters((200, 100, 4), (90, 50, 6), (20, 10, 1))
DOCUMENTS = {
    "two outputs": classifier(Clusters()),
    "one logit": classifier(Clusters(), L.BCEWithLogitsLoss(), outputs=1),
    "one probability": classifier(Clusters(), L.Sigmoid(), L.BCELoss(), outputs=1),
    "log-probabilities": classifier(Clusters(), L.LogSoftmax(), L.NLLLoss()),
    "a class that is never predicted": classifier(THREE),
    "a class that is not tested": classifier(Clusters((90, 90, 90), (40, 0, 50), (9, 9, 9))),
    "more than are scored while training": classifier(Clusters(test=(2600, 90))),
}


def outputs_and_targets(trainer):
    """Run each distinct input once, since PyTorch's rounding can depend on the place in a batch."""
    batch = trainer.data.test()
    distinct, rows = np.unique(batch["x"].numpy(), axis=0, return_inverse=True)
    with torch.no_grad():
        return torch_net(trainer)(torch.tensor(distinct)).double()[rows.ravel()], batch["y"].numpy()


def probabilities_and_labels(trainer):
    outputs, labels = outputs_and_targets(trainer)
    if outputs.shape[1] > 1:
        return outputs.softmax(1).numpy(), labels
    yes = outputs if trainer.plan.head.criterion.kind == "BCELoss" else outputs.sigmoid()
    return torch.cat([1 - yes, yes], 1).numpy(), labels


@pytest.mark.parametrize("name", DOCUMENTS)
def test_the_json_has_scikit_learns_scores(name):
    trainer = trained(DOCUMENTS[name], 60)
    found = scores_json(trainer.plan, trainer.evaluator.evaluate())["metrics"]
    (probabilities, labels), names = probabilities_and_labels(trainer), trainer.plan.data.classes
    predicted = probabilities.argmax(1)
    assert (len(set(predicted)) < len(names)) == ("never" in name)
    precision, recall, f1, tested = metrics.precision_recall_fscore_support(
        labels, predicted, labels=range(len(names)), zero_division=0
    )
    expected = {"precision": precision, "recall": np.where(tested, recall, None), "f1": f1}
    for key, values in expected.items():
        assert found[key] == pytest.approx(dict(zip(names, values, strict=True)))
    balanced = metrics.balanced_accuracy_score(labels, predicted)
    assert found["balanced_accuracy"] == pytest.approx(balanced)
    if len(names) == 2:
        assert len(set(probabilities[:, 1])) < 0.7 * len(labels)
        assert found["auc"] == pytest.approx(metrics.roc_auc_score(labels, probabilities[:, 1]))
    assert ("auc" in found) == (len(names) == 2)


@pytest.mark.parametrize("name", DOCUMENTS)
def test_results_has_scikit_learns_curves_and_the_command_lines_scores(name):
    trainer = trained(DOCUMENTS[name], 60)
    scores, (probabilities, labels) = (
        trainer.evaluator.evaluate(),
        probabilities_and_labels(trainer),
    )
    for positive, said in enumerate(probabilities.T):
        report, truth = probe_result(trainer, ClassScoresProbe(positive)), labels == positive
        assert report.scores == replace(scores.classes, auc=None)
        if not truth.any():
            assert report.counts is None
            continue
        counts = report.counts
        ours = counts.false_positive_rate, counts.recall, counts.thresholds
        np.testing.assert_allclose(
            ours, metrics.roc_curve(truth, said, drop_intermediate=False), 1e-4
        )
        precision, recall, _ = metrics.precision_recall_curve(truth, said)
        np.testing.assert_allclose(
            [counts.precision, counts.recall], [precision[::-1], recall[::-1]]
        )
        assert counts.auc == pytest.approx(metrics.roc_auc_score(truth, said))
        assert counts.average_precision == pytest.approx(
            metrics.average_precision_score(truth, said)
        )
        true, mean = calibration_curve(truth, said, n_bins=10)
        np.testing.assert_allclose(report.calibration[:2], [mean, true], 1e-4)
    assert probe_result(trainer, ConfusionProbe()).samples == len(labels)
    assert probe_result(trainer, MistakesProbe()).total == (probabilities.argmax(1) != labels).sum()


@pytest.mark.parametrize("threshold", [0, 0.2, 0.25, 0.5, 0.95, 1])
def test_the_counts_at_any_threshold_with_ties_and_weights(threshold):
    rng = np.random.default_rng(0)
    said, truth, weights = rng.integers(0, 10, 80) / 10, rng.random(80) < 0.3, rng.random(80)
    counts = count_by_threshold(said, truth, weights)
    index = counts.index_of(threshold)
    expected = metrics.confusion_matrix(truth, said >= threshold, sample_weight=weights)[:, 1]
    assert [counts.false_positives[index], counts.true_positives[index]] == pytest.approx(expected)
    assert counts.auc == pytest.approx(metrics.roc_auc_score(truth, said, sample_weight=weights))
    true, mean = calibration_curve(truth, said, n_bins=10)
    np.testing.assert_allclose(calibrate(said, truth, np.ones(80))[:2], [mean, true])


def test_there_is_no_auc_without_both_classes_or_with_outputs_that_are_not_finite():
    scores = trained(classifier(Clusters(test=(50, 0))), 1).evaluator.evaluate()
    assert scores.all_metrics["auc"] is None and scores.all_metrics["recall"]["b"] is None
    assert count_by_threshold(np.array([np.nan, 1]), np.array([True, False]), np.ones(2)) is None


def test_a_rare_class_is_scored_in_full_though_the_sample_of_a_large_test_set_lacks_it():
    trainer = trained(classifier(Clusters((150, 30), (40_000, 25))), 60)
    head, (probabilities, labels) = trainer.plan.head, probabilities_and_labels(trainer)
    assert labels[trainer.data.test_rows(2000)].sum() <= 3
    rows, _, weights = classes.class_sample(trainer.data, head, 2000)
    assert len(set(rows)) == len(rows) <= 2025 and weights.sum() == pytest.approx(40_025)
    scores, predicted = trainer.evaluator.estimate(), probabilities.argmax(1)
    assert scores.sample_size == 2000
    assert scores.classes.recall[1] == pytest.approx(metrics.recall_score(labels, predicted))
    precision = metrics.precision_score(labels, predicted)
    assert scores.classes.precision[1] == pytest.approx(precision, rel=0.25)
    assert probe_result(trainer, ClassScoresProbe()).scores == replace(scores.classes, auc=None)


@pytest.mark.parametrize(
    ("train", "test", "headline"),
    [((80, 20), (50, 50), "balanced accuracy"), ((79, 21), (95, 5), "accuracy")],
)
def test_the_training_labels_decide_the_headline(train, test, headline):
    trainer = trained(classifier(Clusters(train, test)), 40)
    scores, (probabilities, labels) = (
        trainer.evaluator.evaluate(),
        probabilities_and_labels(trainer),
    )
    score = getattr(metrics, f"{headline} score".replace(" ", "_"))
    value, baseline = score(labels, probabilities.argmax(1)), score(labels, 0 * labels)
    assert scores.headline == (headline, pytest.approx(value))
    text = f"{headline} {value:.1%} (baseline {baseline:.1%})"
    assert format_scores(scores) == text and scores.describe()[0] == f"test {text}"
    is_balanced = headline != "accuracy"
    assert bool(score_lines(trainer.plan, scores)) == is_balanced
    recorded = trainer.monitor.history[history.BALANCED_ACCURACY].table[-1:, 3].tolist()
    assert recorded == pytest.approx([value] if is_balanced else [])
    assert pickle.loads(pickle.dumps(scores)) == scores


def test_a_masks_classes_are_scored_by_pixel():
    document = examples.load("unet-shapes")
    trainer = trained(replace(document, data=replace(document.data, size=16)), 0)
    outputs, masks = outputs_and_targets(trainer)
    scores = trainer.evaluator.evaluate().classes
    recall = metrics.recall_score(masks.ravel(), outputs.argmax(1).ravel(), average=None)
    assert scores.recall == pytest.approx(recall, abs=1e-3) and not scores.is_lopsided
    assert probe_result(trainer, ClassScoresProbe()).scores == scores


def test_regression_has_mae_and_r2():
    graph = chain(L.Input(), L.Linear(1), L.MSELoss())
    trainer = trained(Document(graph, data=Plane("slope", noise=0.5)), 30)
    outputs, targets = outputs_and_targets(trainer)
    assert trainer.evaluator.evaluate().all_metrics == pytest.approx(
        {
            "mae": metrics.mean_absolute_error(targets, outputs),
            "r2": metrics.r2_score(targets, outputs),
        },
        rel=1e-5,
    )
