"""Several losses, objectives, ties and noise, against training loops written out in PyTorch."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from playground import layers as L
from playground.api.project import Project
from playground.errors import DivergenceError
from playground.explain.gradient_check import CheckVerdict
from playground.explain.subjects import ActivationSubject, ParameterSubject
from playground.model import edits, objectives
from playground.model.optimizers import SGD, Adam
from playground.project import examples
from playground.training import live_edits, sampling
from playground.training.metrics.history import Pin
from playground.training.metrics.measurements import scores_are_due
from playground.training.network import OutputRecorder
from playground.training.prediction import output_columns
from playground.training.records import Phase
from playground.training.replay.recorded_step import list_stops
from playground.training.trainer import Trainer
from playground.training.updater import Updater
from playground.training.work import run_to_end
from tests.playground.documents import id_of
from tests.playground.general_cases import GRAPHS
from tests.playground.interop.random_graphs import random_document
from tests.playground.probing import all_probe_results
from tests.playground.pytorch_reference import assert_close, trained

GAN = GRAPHS["gan"]


class Draws(OutputRecorder):
    """Gathers what the Noise nodes give, turn after turn."""

    def __init__(self):
        super().__init__()
        self.values = []

    def on_output(self, planned, index, output):
        if isinstance(planned.layer, L.Noise):
            self.values.append(torch.tensor(output.numpy()))
        return output


def torch_weights(trainer):
    return {name: torch.tensor(x).requires_grad_() for name, x in trainer.runtime.weights().items()}


def linear(weights, name, x):
    return F.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])


def step_with_draws(trainer):
    x, draws = torch.tensor(trainer.batch()["x"].numpy()), Draws()
    trainer.step(draws)
    return x, draws.values


def assert_same_weights(trainer, weights):
    for name, array in trainer.runtime.weights().items():
        assert_close(array, weights[name], 1e-3)


def assert_same_state(a, b):
    a, b = a.state(), b.state()
    assert a.position == b.position
    for table in ("weights", "gradients", "updates", "optimizer", "buffers"):
        np.testing.assert_equal(getattr(a, table), getattr(b, table), table)


def test_the_gan_trains_as_the_textbook_loop_does():
    trainer = Trainer(examples.load("gan"))
    weights = torch_weights(trainer)

    def mlp(name, x):
        for layer in ("fc1", "fc2"):
            x = F.leaky_relu(linear(weights, f"{name}.{layer}", x), 0.2)
        return linear(weights, f"{name}.fc3", x)

    def bce(x, label):
        return F.binary_cross_entropy_with_logits(mlp("critic", x), torch.full((len(x), 1), label))

    critic, generator = (
        torch.optim.Adam(
            [x for key, x in weights.items() if key.startswith(name)], 0.002, (0.5, 0.999)
        )
        for name in ("critic", "generator")
    )
    for _ in range(3):
        x, (first, second) = step_with_draws(trainer)
        assert not torch.equal(first, second)
        critic.zero_grad()
        real, fake = bce(x, 1.0), bce(mlp("generator", first).detach(), 0.0)
        (real + fake).backward()
        critic.step()
        generator.zero_grad()
        (fool := bce(mlp("generator", second), 1.0)).backward()
        generator.step()
        for name, loss in (("real", real), ("fake", fake), ("fool", fool)):
            key = f"loss/train/{id_of(trainer.plan.document, name)}"
            assert trainer.monitor.history[key].table[-1, 3] == pytest.approx(loss.item(), 1e-4)
        assert trainer.monitor.loss == pytest.approx((real + fake + fool).item(), 1e-4)
    assert_same_weights(trainer, weights)


def test_the_vaes_loss_is_the_negative_elbo_of_one_image():
    trainer = trained(examples.load("vae"), 2)
    weights, (x, (eps,)) = torch_weights(trainer), step_with_draws(trainer)
    hidden = linear(weights, "encoder.fc", x.flatten(1)).relu()
    mu, logvar = (linear(weights, name, hidden) for name in ("mu", "logvar"))
    posterior = torch.distributions.Normal(mu, (logvar / 2).exp())
    logits = linear(
        weights, "decoder.fc2", linear(weights, "decoder.fc1", mu + posterior.scale * eps).relu()
    )
    kl = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1))
    error = F.binary_cross_entropy_with_logits(logits, x.flatten(1), reduction="sum")
    assert trainer.monitor.loss == pytest.approx((error + kl.sum()).item() / len(x), 1e-5)


def test_a_tied_weights_gradient_is_explained_as_the_sum_over_its_uses():
    project = Project.new(GRAPHS["tied in a row"])
    trainer = project.session.trainer
    weights, x = torch_weights(trainer), torch.tensor(trainer.batch()["x"].numpy())
    y, copies = x, [weights["fc.weight"].detach().requires_grad_() for _ in range(3)]
    for number, copy in enumerate(copies):
        y = F.linear(y.tanh() if number else y, copy, weights["fc.bias"])
    F.mse_loss(y, x).backward()
    explanation = run_to_end(project.explain(ParameterSubject(Pin("2.weight", (1, 0)), "gradient")))
    *parts, total = explanation.derivation.equations
    assert [part.name for part in parts] == [f"∂L/∂w via {name}" for name in ("fc", "fc2", "fc3")]
    expected = [copy.grad[1, 0].item() for copy in copies]
    assert [part.total for part in parts] == pytest.approx(expected, 1e-4)
    assert total.total == pytest.approx(sum(expected), 1e-4) == explanation.value


def test_a_check_takes_what_is_detached_for_a_constant():
    project = Project.new(GAN)
    generated = ActivationSubject((id_of(GAN, "generator"),), (0, 0), True)
    checks = [run_to_end(project.check_gradient(replace(generated, objective=x))) for x in (0, 1)]
    assert [check.verdict for check in checks] == [CheckVerdict.AGREES] * 2
    assert checks[0].gradient == 0 != checks[1].gradient


def test_in_the_generators_turn_the_critics_weight_is_the_updated_one():
    project = Project.new(GAN)
    spec = project.plan.parameters[0]
    before, after = (
        run_to_end(project.explain(ParameterSubject(Pin(spec.key, (0, 0)), objective=turn)))
        for turn in (0, 1)
    )
    assert before.value == project.session.trainer.runtime.weights()[spec.name][0, 0]
    project.step()
    assert after.value == project.session.trainer.runtime.weights()[spec.name][0, 0] != before.value
    assert after.derivation.total == pytest.approx(after.value)


_RANDOM = {f"random {seed}": seed for seed in (1, 2, 3, 5, 6, 7)}


@pytest.mark.slow
@pytest.mark.parametrize("name", [*GRAPHS, *_RANDOM])
def test_looking_stepping_phases_and_rewinding_all_give_the_same_bits(name):
    document = GRAPHS.get(name) or random_document(_RANDOM[name])
    project = Project.new(document)
    project.step()
    all_probe_results(project.session.trainer)
    if sampling.can_sample(project.plan):
        run_to_end(sampling.generate(project.session.trainer, 3, seed=1))
    for _ in list_stops(project.plan):
        run_to_end(project.step_node(True))
    shown = project.session.shown_trainer
    run_to_end(project.step_node(True))
    assert_same_state(shown, project.session.trainer)
    for phase in Phase:
        project.run_phase(phase)
    project.step()
    assert_same_state(project.session.trainer, trained(document, 4))
    run_to_end(project.seek(3))
    assert_same_state(project.session.trainer, trained(document, 3))


def test_stepping_takes_each_objective_through_its_own_layers():
    plan = Trainer(GAN).plan
    names = {
        (turn, phase): {
            plan.qualified_name(x.path[:1])
            for x in list_stops(plan)
            if (x.objective, x.phase) == (turn, phase)
        }
        for turn in (0, 1)
        for phase in Phase
    }
    assert names[0, Phase.BACKWARD] == {"real", "fake", "critic", "critic2", "detach"}
    assert names[1, Phase.FORWARD] == {"noise", "generator", "critic3", "one", "fool"}
    assert [names[turn, Phase.UPDATE] for turn in (0, 1)] == [{"critic"}, {"generator"}]


def test_a_noise_node_draws_the_same_whatever_else_draws():
    def first_draw(document):
        return step_with_draws(Trainer(document))[1][0]

    other = GAN.with_graph("generator", edits.set_layer(GAN.blocks["generator"], 3, L.Dropout()))
    assert torch.equal(first_draw(GAN), first_draw(other))
    assert not torch.equal(
        first_draw(GAN), first_draw(replace(GAN, training=replace(GAN.training, seed=1)))
    )


def test_a_step_whose_second_turn_fails_is_taken_back_whole(monkeypatch):
    trainer, update = trained(GAN, 2), Updater.update

    def fail_in_second_turn(self, lr):
        if self.objective.index:
            raise MemoryError
        update(self, lr)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(Updater, "update", fail_in_second_turn)
        trainer.step()
    trainer.step()
    assert_same_state(trainer, trained(GAN, 3))


def test_another_optimizer_for_one_objective_leaves_the_others_state():
    trainer = trained(GAN, 2)
    live_edits.set_document(trainer, objectives.set_optimizer(GAN, 1, Adam()))
    assert [all(x.optimizer_state for x in u.slots.values()) for u in trainer.runtime.updaters] == [
        True,
        False,
    ]


def test_deleting_the_owner_of_tied_weights_keeps_them():
    document = GRAPHS["tied in a row"]
    trainer = trained(document, 2)
    before = trainer.runtime.weights()["fc.weight"]
    live_edits.set_document(
        trainer, document.with_graph(None, edits.remove_and_reconnect(document.graph, [2]))
    )
    np.testing.assert_array_equal(trainer.runtime.weights()["fc2.weight"], before)


def test_a_later_objective_that_diverges_takes_the_run_back_to_finite_weights():
    document = objectives.set_optimizer(GRAPHS["conditional wgan"], 1, SGD(1e6, weight_decay=1000))
    project = Project.new(replace(document, training=replace(document.training, clip_norm=None)))
    with (
        pytest.raises(DivergenceError, match="The first NaN or infinity was"),
        np.errstate(all="ignore"),
    ):
        project.train(200)
    assert all(np.isfinite(x).all() for x in project.session.trainer.runtime.weights().values())


def test_exact_match_is_of_sequences_decoded_without_the_answer():
    trainer = trained(GRAPHS["lstm states"], 0)
    live_edits.set_document(
        trainer,
        replace(
            trainer.plan.document,
            optimizer=Adam(0.05),
            data=replace(trainer.plan.document.data, length=2, size=200),
        ),
    )
    for _ in range(40):
        trainer.step()
    test, head = trainer.data.test(), trainer.plan.head
    chosen = test["y"] * 0
    for step in range(2):
        outputs = trainer.runtime.node_outputs({"x": test["x"], "y": chosen})
        chosen[:, step] = outputs[head.port][:, step].argmax(-1)
    scores, is_right = trainer.evaluator.evaluate(), (chosen == test["y"]).numpy()
    assert (scores.accuracy, scores.metrics) == (
        is_right.mean(),
        {"exact_match": is_right.all(1).mean()},
    )
    forced = (trainer.runtime.node_outputs(test)[head.port].argmax(-1) == test["y"]).numpy()
    assert 0 < scores.metrics["exact_match"] < scores.accuracy != forced.mean()


def test_mean_iou_is_over_the_classes_of_all_test_pixels():
    trainer = trained(replace(GRAPHS["masks"], optimizer=Adam(0.1)), 10)
    test = trainer.data.test()
    predicted, actual = (
        trainer.runtime.node_outputs(test)[(2,), 0].argmax(1).numpy(),
        test["y"].numpy(),
    )
    ious = [
        ((predicted == c) & (actual == c)).sum() / ((predicted == c) | (actual == c)).sum()
        for c in range(3)
    ]
    assert trainer.evaluator.evaluate().metrics == {"mean_iou": pytest.approx(np.mean(ious))}
    assert min(ious) > 0


def test_the_test_loss_is_the_weighted_sum_and_every_head_is_scored():
    trainer = trained(GRAPHS["three tasks"], 2)
    scores, test = trainer.evaluator.evaluate(), trainer.data.test()
    first, second, third = scores.losses.values()
    assert scores.loss == pytest.approx(first + 2 * second + third)
    outputs = trainer.runtime.node_outputs(test)
    years, classes = (outputs[(id_of(trainer.plan.document, x),), 0] for x in ("years", "scores"))
    assert scores.metrics == {
        "second rmse age": pytest.approx(10 * (years - test["age"]).square().mean().item() ** 0.5),
        "third accuracy": (classes.argmax(1) == test["class"]).double().mean().item(),
    }


def test_a_reconstruction_through_logits_is_scored_as_pixels():
    trainer = trained(examples.load("vae"), 60)
    (error,) = trainer.evaluator.evaluate().errors
    assert error.value == pytest.approx(error.baseline, rel=0.15)


def test_a_contest_is_not_taken_back_to_its_lowest_validation_loss():
    def stops_early(document):
        data, training = replace(document.data, validating=True), document.training
        changed = replace(document, data=data, training=replace(training, early_stopping=True))
        return Project.new(changed).plan.stops_early

    assert (stops_early(GRAPHS["siamese"]), stops_early(GAN)) == (True, False)


def test_a_decoder_that_is_costly_to_score_is_still_scored_while_it_learns():
    plan = Project.open("seq2seq-sort").plan
    due = [step for step in range(1, 1200) if scores_are_due(plan, step)]
    assert due == [10, 20, 40, 80, 160, 320, 640, 1125]


def test_the_prediction_of_a_mask_is_each_classs_fraction_of_the_pixels():
    plan, scores = Project.open("unet-shapes").plan, np.zeros((1, 24, 24, 3), np.float32)
    scores[0, :6, :, 1] = scores[0, 6:, :, 2] = 1
    assert output_columns(plan, np.empty(0), scores) == {
        "fraction of background": [0],
        "fraction of disc": [0.25],
        "fraction of square": [0.75],
    }
