"""Plays every lesson through against a real run, with right answers and with wrong ones."""

import re

import pytest

from playground.api.project import Project
from playground.app.lesson_player import LessonPlayer
from playground.explain.subjects import ActivationSubject, ParameterSubject
from playground.layers import ReLU
from playground.lessons.format import built_in
from playground.model.editing import neurons
from playground.model.named_settings import with_settings
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from tests.playground.app.harness import POLL_MS


class Student:
    def __init__(self, app):
        self.app = app
        self.player = LessonPlayer(app.editor, app.run, app.files, app.focus, app.dialogs)

    def pin(self, name, *index):
        return Pin(next(x.key for x in self.app.editor.plan.parameters if x.name == name), index)

    def path(self, name):
        plan = self.app.editor.plan
        return next(x for x in plan.nodes if plan.qualified_name(x) == name)

    def train(self, settings=None):
        self.app.editor.try_edit(lambda x: with_settings(x, settings or {}))
        self.app.run.toggle()

    def train_with_activation(self, kind):
        editor = self.app.editor
        hidden = [layer.first.id for layer in neurons.dense_layers(editor.plan)[1:-1]]
        editor.commit(neurons.set_activation(editor.plan, hidden, kind))
        self.train()

    def train_deeper(self):
        self.app.editor.commit(neurons.add_layer(self.app.editor.plan))
        self.train()

    def type_weights(self):
        for column, value in enumerate((0.3, -1)):
            self.app.run.change(Project.set_weight, self.pin("fc1.weight", 0, column), value)

    def phases(self, *phases):
        for phase in phases:
            self.app.run.run_phase(phase)

    def wait(self):
        self.app.until(lambda: self.player.shown.values)
        self.app.settle()
        self.app.tick()

    def finish(self):
        for _ in range(20_000):
            if self.player.shown.is_done:
                return self.wait()
            self.app.tick(POLL_MS)
        raise AssertionError(f"{self.player.shown.step.title}: {self.player.shown.values}")


train = Student.train
# For each step: the typed answer, worked out by hand; what to do; and what its text then claims.
SCRIPTS = {
    "1-neuron": {
        "Be the neuron": {
            "type": lambda v: f"-2 * {v['input.output[0]']} - 0.5 * {v['input.output[1]']}"
        },
        "Turn the line by hand": {"do": Student.type_weights},
        "Let it learn": {"do": train, "claim": lambda v: 0.8 < v["test_accuracy"] < 0.92},
    },
    "2-gradient-descent": {
        "Which way is down?": {"claim": lambda v: v["fc2.weight.grad[0, 0]"] > 0},
        "Work out one step": {"type": "2.2 - 0.03 * 2 * (2.2 * tanh(-1.6) - 1) * tanh(-1.6)"},
        "Take the step": {"do": lambda s: s.phases(Phase.FORWARD, Phase.BACKWARD, Phase.UPDATE)},
        "Walk to the bottom": {"do": train},
        "In a hurry": {
            "do": lambda s: s.train({"optimizer.lr": 1.2}),
            "claim": lambda v: not v["test_loss"] < 100,
        },
        "Momentum": {"do": lambda s: s.train({"optimizer.momentum": 0.9})},
    },
    "3-backpropagation": {
        "Forward": {"do": lambda s: s.phases(Phase.FORWARD)},
        "Start at the loss": {"type": "2 * (0.4373 - 1.7)"},
        "Add up the paths": {"type": "-2.525 * 1.5 + 3.014 * -0.3"},
        "Through tanh": {"type": "1 - y²"},
        "Arrive at the weight": {"type": "−1.63"},
        "Backward": {"do": lambda s: s.phases(Phase.BACKWARD)},
        "See the whole chain": {
            "do": lambda s: s.app.focus.explain(ParameterSubject(s.pin("fc1.weight", 0, 0)))
        },
        "Update": {
            "do": lambda s: s.phases(Phase.UPDATE),
            "claim": lambda v: v["fc1.weight[0, 0]"] > 0.6 and v["train_loss"] < 3.8,
        },
    },
    "4-non-linearity": {
        "No line will do": {"do": train},
        "Take the bend out": {
            "do": lambda s: s.train_with_activation(None),
            "claim": lambda v: v["test_accuracy"] < 0.75,
        },
        "Two layers are one": {"type": "6"},
        "Would more layers help?": {"do": Student.train_deeper},
        "The simplest bend": {"do": lambda s: s.train_with_activation(ReLU)},
    },
    "5-vanishing-gradients": {
        "Deeper should be better": {"do": train, "claim": lambda v: v["test_accuracy"] == 0.5},
        "Look at the gradients": {
            "claim": lambda v: v["fc1.weight.grad.norm"] < v["fc6.weight.grad.norm"] / 1000
        },
        "Find the factor": {"type": "sigmoid(x) * (1 - sigmoid(x))"},
        "Five times over": {"type": "1/1024"},
        "Mend it": {"do": lambda s: s.train_with_activation(ReLU)},
        "The stairs are gone": {
            "claim": lambda v: v["fc1.weight.grad.norm"] > v["fc6.weight.grad.norm"] / 10
        },
    },
    "6-overfitting": {
        "Two sets of points": {"type": "110"},
        "First, the pattern": {"do": train, "claim": lambda v: v["test_accuracy"] > 0.78},
        "Then, the noise": {"do": train, "claim": lambda v: v["test_accuracy"] < 0.74},
        "Stop in time": {"do": lambda s: s.app.run.seek(60)},
        "Make bends costly": {
            "do": lambda s: s.train({"optimizer.weight_decay": 0.03}),
            "claim": lambda v: v["test_accuracy"] > 0.78 and v["train_accuracy"] < 0.97,
        },
    },
    "7-convolution": {
        "One small window": {"type": "6 * (25 + 1)"},
        "What one value sees": {
            "do": lambda s: s.app.focus.explain(ActivationSubject(s.path("conv1"), (0, 2, 9, 9)))
        },
        "How large is a map?": {"type": "14 - 5 + 1"},
        "Nobody designs the kernels": {"do": train},
        "Where the weights are": {
            "do": lambda s: s.app.editor.reveal(s.path("fc1")),
            "claim": lambda v: v["fc1.parameters"] > v["parameters"] / 2,
        },
    },
    "8-attention": {
        "Who reads whom": {"type": "1/8"},
        "From scores to weights": {"type": "0.88"},
        "Learn where to look": {"do": train},
        "By place, or by content?": {"do": lambda s: s.app.focus.follow_sample(3)},
        "Take the positions away": {"do": train, "claim": lambda v: v["test_accuracy"] < 0.4},
    },
}


def answer(student, script, is_right):
    player, progress = student.player, student.player.shown
    step = progress.step
    if step.choices:
        player.answer(next(x for x in step.choices if (x == step.answer) == is_right))
        player.answer(step.answer)  # A prediction cannot be taken back.
        assert (progress.is_asking, progress.is_right) == (False, is_right)
    elif step.question:
        typed = script["type"](progress.values) if callable(script["type"]) else script["type"]
        if not is_right:
            for wrong in (f"-({typed})", f"1.3 * ({typed})"):
                player.answer(wrong)
                assert progress.is_asking, progress.feedback
        player.answer(typed)
        assert progress.is_right, progress.feedback


@pytest.mark.slow
@pytest.mark.parametrize("is_right", [True, False], ids=["right", "wrong"])
@pytest.mark.parametrize("lesson", built_in(), ids=lambda lesson: lesson.path.stem)
def test_a_lesson_can_be_played_through(app, lesson, is_right):
    student, scripts, finished = Student(app), dict(SCRIPTS[lesson.path.stem]), []
    player = student.player
    player.finished.connect(finished.append)
    player.start(lesson)
    for step in lesson.steps:
        student.wait()
        script, progress = scripts.pop(step.title, {}), player.shown
        answer(student, script, is_right)
        if step.do:
            student.wait()
            assert progress.is_doing, f"{step.title} is done before the student does anything"
            script["do"](student)
        student.finish()
        assert not app.run.is_running
        assert script.get("claim", bool)(progress.values), (step.title, progress.values)
        texts = step.text, step.question, step.do, step.why
        assert not re.search("[{}…]", progress.fill_in(" ".join(texts), as_posed=True))
        player.next()
    asked = sum(bool(step.question) for step in lesson.steps)
    assert (finished, player.score) == ([lesson], (asked if is_right else 0, asked))
    assert (scripts, app.toasts, app.dialogs.questions) == ({}, [], [])


@pytest.fixture
def teach(app, tmp_path):
    """Opens a lesson of these steps, on a project that the teacher has trained and saved."""

    def teach(*steps):
        app.train(5)
        app.save_as(tmp_path / "mine.playground")
        body = "".join(f'[[step]]\ntitle = "A"\n{step}\n' for step in steps)
        (path := tmp_path / "a.lesson").write_text(
            f'title = "T"\nproject = "mine.playground"\n{body}'
        )
        (student := Student(app)).player.open(path)
        app.until(lambda: student.player.lesson)
        student.wait()
        return student

    return teach


def test_a_teachers_project_opens_as_a_copy_and_another_project_ends_the_lesson(app, teach):
    player = teach('text = "{step}"').player
    assert player.shown.values["step"] >= 5
    assert app.files.path is None
    app.files.load("circle")
    assert (player.lesson, app.run.probes) == (None, ())


def test_starting_a_lesson_asks_about_unsaved_work(app):
    app.train(3)
    (player := Student(app).player).start(built_in()[0])
    app.answer("Cancel")
    assert (player.lesson, app.files.name) == (None, "xor")


def test_a_task_counts_only_after_the_prediction_and_unreadable_answers_cost_nothing(app, teach):
    student = teach(
        'question = "?"\nchoices = ["a", "b"]\nanswer = "a"\ndo = "x"\ncheck = "step >= 1"',
        'question = "?"\nanswer = 156',
    )
    player = student.player
    assert player.shown.is_doing
    player.answer("b")
    assert player.shown.is_done
    player.next()
    student.wait()
    player.answer("many")
    assert player.shown.mistakes == 0
    player.answer("155")
    player.reveal_answer()
    assert (player.shown.feedback, player.shown.is_done, player.score) == (
        "It is 156.",
        True,
        (0, 2),
    )


def test_a_quantity_that_an_edit_removed_is_reported_and_going_back_changes_nothing(app, teach):
    student = teach("set = { optimizer.lr = 0.5 }", 'do = "x"\ncheck = "fc1.bias[0] > 99"')
    player = student.player
    player.next()
    app.editor.try_edit(lambda x: with_settings(x, {"optimizer.lr": 0.1}))
    app.editor.rename(student.path("fc1")[0], "mine")
    student.wait()
    assert player.shown.missing == ["fc1.bias[0]"]
    player.back()
    player.next()
    assert (player.index, app.editor.document.optimizer.lr, player.shown.is_doing) == (1, 0.1, True)


def test_a_steps_text_keeps_its_numbers_and_steps_before_an_edit_do_not_count(app, teach):
    check = 'check = ["optimizer.lr > 0.06", "steps_since_edit >= 4"]'
    student = teach(f'text = "{{step}}"\ndo = "x"\n{check}')
    progress, start = student.player.shown, app.step
    app.train(10)
    app.editor.try_edit(lambda x: with_settings(x, {"optimizer.lr": 0.1}))
    student.wait()
    assert (progress.is_doing, progress.describe_wait()) == (
        True,
        "Steps since the change: 0 so far.",
    )
    student.train()
    student.finish()
    assert progress.fill_in("{step}", as_posed=True) == str(start)
    assert progress.fill_in("{step}") == str(app.step)
