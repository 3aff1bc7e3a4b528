"""The scores and views of forecasts and labelled texts, against plain arithmetic on the files."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn import metrics

from playground import layers as L
from playground.cli import main
from playground.cli.scores import scores_json
from playground.model.optimizers import SGD
from playground.probes.forecast import ForecastProbe
from playground.probes.results import MistakesProbe
from playground.probes.sample import SaliencyProbe, ThumbnailsProbe
from playground.probes.words import WordEffectsProbe
from playground.project import open_project
from playground.training.diagnostics.health import Diagnosis
from playground.training.records import TypedRow
from playground.ui.widgets.formatting import format_scores
from tests.playground.documents import chain
from tests.playground.probing import all_probe_results, probe_result
from tests.playground.pytorch_reference import torch_net, trained

MONTHS = np.arange("2001-01", "2011-01", dtype="datetime64[M]")
SALES = np.round(500 + 3 * np.arange(120) + 80 * np.sin(np.arange(120) * np.pi / 6), 1)
SALES += np.random.default_rng(0).integers(-9, 9, 120)


def starter(folder, lines, *flags):
    """Save the starter network for a table, and return the project's path."""
    (data := folder / "data.csv").write_text("\n".join(lines))
    path = folder / "starter.playground"
    assert main(["train", "--data", str(data), "--steps", "0", "--save", str(path), *flags]) == 0
    return path


def sales_project(folder, horizon=1):
    rows = (f"{month},{value}" for month, value in zip(MONTHS, SALES, strict=True))
    return starter(folder, ["month,sales", *rows], "--horizon", str(horizon))


def reviews_project(folder, labels=("bad", "good"), *flags):
    rng, rows = np.random.default_rng(0), []
    fillers = ["the", "film", "was", "a", "really", "story", "and", "cast", "quite", "plot"]
    for label in np.arange(300) % 2:
        words = [*rng.choice(fillers, rng.integers(4, 9)), ("dull", "great")[label]]
        rows.append(f"{' '.join(rng.permutation(words))},{labels[label]}")
    return starter(folder, ["review,verdict", *rows], *flags)


@pytest.mark.parametrize("horizon", [1, 3])
def test_a_forecast_and_its_baselines_are_scored_in_the_series_units(tmp_path, horizon):
    trainer = trained(open_project(sales_project(tmp_path, horizon)).document, 40)
    count, scale = trainer.plan.data.test_size, trainer.plan.data.target_scales[0]
    steps = np.arange(121 - horizon - count, 121 - horizon)[:, None] + np.arange(horizon)
    outputs = torch_net(trainer)(torch.tensor(trainer.data.test()["x"].numpy()))
    predicted, actual = outputs.detach().double().numpy() * scale.std + scale.mean, SALES[steps]
    last, season = SALES[steps[:, :1] - 1].repeat(horizon, 1), SALES[steps - 12]
    errors = [metrics.mean_squared_error(actual, x) ** 0.5 for x in (predicted, last, season)]
    expected = dict(zip(("rmse", "last_value_rmse", "seasonal_rmse"), errors, strict=True))
    expected["mae"] = metrics.mean_absolute_error(actual, predicted)
    expected["r2"] = metrics.r2_score(actual, predicted)
    scores = trainer.evaluator.evaluate()
    assert scores_json(trainer.plan, scores)["metrics"] == pytest.approx(expected, rel=1e-4)
    assert scores.skill == pytest.approx(1 - (errors[0] / min(errors[1:])) ** 2, rel=1e-3)
    assert scores.headline == ("RMSE", pytest.approx(errors[0], rel=1e-4))
    assert f"(the last value {errors[1]:.2f}, a season ago {errors[2]:.2f})" in format_scores(
        scores
    )

    shown = probe_result(trainer, ForecastProbe(horizon))
    ours = shown.predicted, shown.known.actual, shown.known.last_value, shown.known.season_ago
    np.testing.assert_allclose(ours, [x[:, -1] for x in (predicted, actual, last, season)], 1e-5)
    worst = probe_result(trainer, MistakesProbe(1)).samples[0]
    first = steps[((predicted - actual) ** 2).sum(1).argmax(), 0]
    assert worst.time == f"{MONTHS[first]}-01"
    window = trainer.plan.data.forecast.window
    np.testing.assert_allclose(worst.preview.series, SALES[first - window : first], 1e-5)
    labels = probe_result(trainer, SaliencyProbe()).labels
    assert (len(labels), labels[-1]) == (window, "−1")
    assert all_probe_results(trainer)[WordEffectsProbe(1)] is None


def test_a_series_without_a_season_has_no_seasonal_baseline(tmp_path):
    rows = (f"{1900 + year},{value}" for year, value in enumerate(SALES))
    path = starter(tmp_path, ["year,sales", *rows], "--task", "forecast")
    scores = trained(open_project(path).document, 1).evaluator.evaluate()
    assert set(scores.all_metrics) == {"rmse", "last_value_rmse", "mae", "r2"}
    assert "season" not in format_scores(scores)


@pytest.mark.slow
def test_health_holds_a_forecast_to_its_baselines_and_not_to_the_mean(tmp_path):
    document = open_project(sales_project(tmp_path)).document
    assert Diagnosis.RATE_TOO_LOW not in {
        x.diagnosis for x in trained(document, 600).monitor.findings
    }
    stuck = trained(replace(document, optimizer=SGD(1e-9)), 100)
    error = stuck.evaluator.evaluate().errors[0]
    assert error.value < 0.6 * error.baseline
    assert [x.diagnosis for x in stuck.monitor.findings] == [Diagnosis.RATE_TOO_LOW]


def _recurrent(document):
    layers = L.Input(), L.Embedding(6), L.GRU(6), L.LastStep(), L.Linear(1), L.BCEWithLogitsLoss()
    return replace(document, graph=chain(*layers))


def outputs_without_each_word(trainer, words):
    """PyTorch's outputs for some tokens, and for them without each one in turn."""
    data = trainer.plan.data
    ids = [data.tokens.index(word) if word in data.tokens else 1 for word in words]
    texts = [ids, *(ids[:i] + ids[i + 1 :] for i in range(len(ids)))]
    x = torch.tensor([text + [0] * (data.input_shape[0] - len(text)) for text in texts])
    return torch_net(trainer)(x).detach().double().numpy()


@pytest.mark.parametrize("change", [lambda document: document, _recurrent])
def test_a_words_effect_is_the_log_odds_that_leaving_it_out_loses(tmp_path, change):
    trainer = trained(change(open_project(reviews_project(tmp_path)).document), 60)
    result = probe_result(trainer, WordEffectsProbe(TypedRow((("review", "A Great zany film"),))))
    outputs = outputs_without_each_word(trainer, ["a", "great", "zany", "film"])
    margins = outputs[:, -1] - outputs[:, :-1].sum(1)
    log_odds = margins * np.sign(margins[0])
    assert result.words == ("A", "Great", "zany", "film") and result.sample is None
    assert result.is_known.tolist() == [True, True, False, True]
    assert result.answer == ("good" if margins[0] > 0 else "bad")
    np.testing.assert_allclose(result.effects, log_odds[0] - log_odds[1:], atol=1e-5)
    np.testing.assert_allclose([result.value, *result.without], 1 / (1 + np.exp(-log_odds)), 1e-5)


def test_a_word_moves_a_predicted_number_in_its_own_units(tmp_path):
    path = reviews_project(tmp_path, (10, 50), "--task", "regression")
    trainer = trained(open_project(path).document, 60)
    result = probe_result(trainer, WordEffectsProbe(3))
    values = outputs_without_each_word(trainer, result.words)[:, 0]
    values *= trainer.plan.data.target_scales[0].std
    np.testing.assert_allclose(result.effects, values[0] - values[1:], atol=1e-3)
    assert result.words[np.abs(result.effects).argmax()] in ("dull", "great")


def test_views_show_a_text_without_its_padding(tmp_path):
    trainer = trained(open_project(reviews_project(tmp_path)).document, 0)
    texts = {line.partition(",")[0] for line in (tmp_path / "data.csv").read_text().splitlines()}
    mistakes = probe_result(trainer, MistakesProbe(5)).samples
    assert mistakes and {x.preview.text for x in mistakes} <= texts
    assert probe_result(trainer, ThumbnailsProbe(2)).text in texts
    saliency = probe_result(trainer, SaliencyProbe(2))
    assert " ".join(saliency.labels) in texts and len(saliency.magnitudes) == len(saliency.labels)
    assert all_probe_results(trainer)[ForecastProbe(2)] is None
