"""A sweep's choices, its ranking, and its place in a project."""

import json
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pytest

from playground.api.project import Project
from playground.errors import UserError
from playground.experiments.sweeps import comparison
from playground.experiments.sweeps.spec import SweepSpec, make_spec, suggest_values
from playground.experiments.trials import Status, TrialResult
from playground.model.named_settings import named_settings, with_settings
from playground.project import examples
from playground.training.trainer import Trainer
from playground.training.work import run_to_end
from tests.playground.data.noise import noise, overfitter, table
from tests.playground.experiments.in_process import finish
from tests.playground.training.test_pretrained import assert_has_given, imported

SPIRAL = examples.load("spiral")
RATES = {"optimizer.lr": "0.001, 0.03"}


def swept(project, variations=RATES, **options):
    spec = make_spec(project.plan.document, variations, **{"steps": 5} | options)
    project.sweep = finish(project.new_sweep(spec))
    return project.sweep


def test_choices_are_every_combination_of_typed_values():
    variations = {"optimizer.momentum": "0, 0.5, 0", "schedule.milestones": '"1, 2", 3'}
    spec = make_spec(SPIRAL, variations, {"optimizer": "sgd", "schedule": "MultiStepLR"})
    assert [choice[:2] for choice in spec.choices] == [
        (0, "1, 2"),
        (0, "3"),
        (0.5, "1, 2"),
        (0.5, "3"),
    ]
    assert spec.settings(0)["optimizer"] == "SGD"
    assert spec.describe(3) == "momentum=0.5, milestones=3"


def test_a_fixed_setting_outlasts_a_change_of_kind():
    spec = make_spec(SPIRAL, {"optimizer": "SGD, RMSprop"}, {"optimizer.lr": "0.25"})
    assert [x.optimizer.lr for x in spec.documents(SPIRAL)] == [0.25, 0.25]


def test_random_choices_differ_repeat_and_extend():
    variations = {"optimizer.lr": "1e-5..0.1", "fc1.out_features": "2..5", "fc1.bias": "on, off"}
    few, many = (make_spec(SPIRAL, variations, random=n).choices for n in (5, 400))
    assert (few, len(set(many))) == (many[:5], 400)
    rates, widths, _ = zip(*many, strict=True)
    assert set(widths) == {2, 3, 4, 5}
    per_decade, _ = np.histogram(np.log10(rates), range(-5, 0))
    assert per_decade.sum() == 400
    assert per_decade.min() > 70
    assert len(make_spec(SPIRAL, RATES, random=9).choices) == 2
    assert len(make_spec(SPIRAL, {"fc1.out_features": "2..4"}, random=9).choices) == 3


@pytest.mark.parametrize(
    ("variations", "options", "message"),
    [
        ({"optimizer.lr": "0.1, fast"}, {}, "optimizer.lr: .* not 'fast'"),
        ({"optimizer.lr": ""}, {}, "Give some values"),
        ({"optimizer.lr": "0.01..1"}, {}, "needs a number of random choices"),
        ({"optimizer.lr": "1\n2"}, {}, "on one line"),
        (RATES, {"seeds": 501}, "1,002 trials, and the limit is 1,000"),
        (RATES, {"random": 0}, "at least one choice"),
        (RATES, {"fixed": {"optimizer.lr": "1"}}, "both set and varied"),
    ],
)
def test_a_sweep_that_makes_no_sense_is_refused(variations, options, message):
    with pytest.raises(UserError, match=message):
        make_spec(SPIRAL, variations, **options)


@pytest.mark.parametrize("name", ["spiral", "lenet-mnist", "vae", "transformer-reverse"])
def test_the_values_suggested_for_any_setting_are_valid_and_include_its_own(name):
    document = examples.load(name)
    for setting, named in named_settings(document).items():
        spec = make_spec(document, {setting: suggest_values(named)})
        assert (named.value,) in spec.choices, setting


def results(*losses):
    """Finished trials whose test losses rank them the other way round. None has diverged."""
    return [
        TrialResult(Status.DIVERGED)
        if x is None
        else TrialResult(Status.FINISHED, 1, (), (), x, -x, x)
        for x in losses
    ]


def verdict(*losses):
    spec = SweepSpec(("optimizer.lr",), ((1,), (2,), (3,)), len(losses) // 3)
    return comparison.verdict(spec, comparison.summarize(spec, results(*losses)), True)


def test_the_best_has_the_lowest_mean_validation_loss_and_no_bad_seed():
    # The first has the luckiest seed, and the third has diverged once.
    assert verdict(0.1, 0.4, 0.0, 0.9, 0.4, None).startswith(
        "Best: lr=2, with a validation loss of 0.4"
    )
    assert verdict(None, None, None) == "No choice has trained to its end with every seed."


def test_the_verdict_says_when_seeds_cannot_tell_choices_apart():
    # Two seeds 0.1 apart have a standard deviation of 0.071.
    assert "0.15 ± 0.071. Its lead over lr=2 is within the spread" in verdict(
        0.1, 0.24, 0.25, 0.2, 0.34, 0.35
    )
    assert "more than the spread" in verdict(0.1, 0.25, 0.9, 0.2, 0.35, 1.0)
    assert "One seed cannot" in verdict(0.1, 0.2, 0.3)


def test_a_band_covers_the_seeds_that_have_reached_each_step():
    longer = TrialResult(steps=(0, 10, 20), losses=(4, 2, 1))
    band = comparison.band([TrialResult(steps=(0, 10), losses=(2, 4)), longer, TrialResult()])
    assert np.array([band.low, band.mean, band.high]).tolist() == [[2, 2, 1], [3, 3, 1], [4, 4, 1]]


def test_trials_with_another_loss_are_ranked_by_the_projects_own():
    sweep = swept(Project.new(SPIRAL), {"loss.coefficient": "1e-3, 1"}, steps=0)
    small, plain = sweep.results
    assert small.validation_loss == pytest.approx(plain.validation_loss / 1000)
    assert small.ranking_loss == plain.ranking_loss == plain.validation_loss
    assert "ranked by the project's own" in sweep.caveats()[0]


def test_trials_begin_with_the_pretrained_weights_and_not_the_trained_ones():
    project = imported(3)
    swept(project, steps=2)
    run_to_end(project.open_trial(1))
    run = project.session.run
    assert (run.end.step, run.trainer.plan.document.optimizer.lr) == (2, 0.03)
    assert_has_given(run.trainer_at(run.start))


def test_a_saved_sweep_opens_any_trial_with_the_same_bits(tmp_path):
    project = Project.new(SPIRAL)
    sweep = swept(project, seeds=2)
    project.save(path := tmp_path / "a.playground")
    again = Project.open(str(path))
    assert again.sweep.record == sweep.record
    for each in (project, again, again):
        run_to_end(each.open_trial(3))
    assert [run.name for run in again.session.runs] == ["Run 1", "lr=0.03, seed 1"]
    np.testing.assert_equal(*(x.session.trainer.runtime.weights() for x in (project, again)))
    assert again.plan.document == with_settings(SPIRAL, {"optimizer.lr": 0.03, "training.seed": 1})
    assert again.session.trainer.evaluator.evaluate().loss == sweep.results[3].test_loss


def test_only_the_best_weights_are_kept_when_room_is_short(monkeypatch):
    monkeypatch.setattr("playground.experiments.experiment.KEPT_BYTES", 0)
    sweep = swept(Project.new(SPIRAL), seeds=2)
    kept = [trial.result for trial in sweep.trials if trial.run]
    assert kept == [min(sweep.results, key=lambda result: result.validation_loss)]


def test_a_new_sweep_takes_over_only_the_results_of_the_same_trials():
    project = Project.new(SPIRAL)
    swept(project)
    wider = make_spec(SPIRAL, {"optimizer.lr": "0.03, 0.1"}, seeds=2, steps=5)
    assert [x.is_done for x in project.new_sweep(wider).trials] == [True, False, False, False]
    assert project.new_sweep(replace(wider, steps=6)).done_count == 0
    project.edit(with_settings(SPIRAL, {"training.batch_size": 5}))
    assert project.new_sweep(wider).done_count == 0


def test_a_sweep_does_not_keep_replaced_data_in_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project = Project.new(overfitter(table(noise(60))))
    swept(project, steps=1)
    project.save(path := tmp_path / "a.playground")
    assert Project.open(str(path)).sweep.record == project.sweep.record
    project.edit(SPIRAL)
    project.save(path)
    with ZipFile(path) as archive:
        assert not [name for name in archive.namelist() if name.startswith(("data/", "sweep"))]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seeds": 2}, "one result for each choice and seed"),
        ({"names": ["nothing.at_all"]}, "no setting called"),
        ({"choices": [[0.1], ["fast"]]}, "not 'fast'"),
        ({"choices": [[0.1], []]}, "one value for each setting"),
        ({"choices": [[0.1], [[1]]]}, r"choices\[1\]\[0\] must be"),
        ({"threads": 0}, "threads must be from 1"),
    ],
)
def test_a_damaged_sweep_is_named(tmp_path, change, message):
    project = Project.new(SPIRAL)
    swept(project, steps=0)
    project.save(good := tmp_path / "good.playground")
    with ZipFile(good) as old, ZipFile(bad := tmp_path / "bad.playground", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(
                name, json.dumps(json.loads(content) | change) if name == "sweep.json" else content
            )
    with pytest.raises(UserError, match=f"sweep.json.*{message}"):
        Project.open(str(bad))


def test_data_that_is_varied_is_fitted_again():
    sweep = swept(Project.open("penguins"), {"data.test_fraction": "0.2, 0.5"}, steps=0)
    sizes = [len(Trainer(trial.document).data.dataset.x_test) for trial in sweep.trials]
    assert sizes[1] > 2 * sizes[0]
    assert "different samples" in sweep.caveats()[-1]


def test_class_weights_are_ranked_as_the_headline_would_rank_them():
    sweep = swept(Project.open("rare-class"), {"loss.weight": "none, balanced"}, steps=200)
    plain, balanced = sweep.results
    assert (plain.validation_loss < balanced.validation_loss, plain.score < balanced.score) == (
        True,
        True,
    )
    assert plain.rank > balanced.rank == balanced.validation_loss


def test_the_network_follows_a_change_in_the_shape_of_the_data():
    sweep = swept(Project.open("forecasting"), {"data.horizon": "1, 3"}, steps=1)
    assert [plan.head.target.shape[0] for plan in sweep.plans] == [1, 3]
    assert {result.status for result in sweep.results} == {Status.FINISHED}
