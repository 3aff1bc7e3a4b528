"""What a student and a lecturer meet: staged examples, the tour, lessons and the chain rule."""

import re

import pytest
from PySide6.QtGui import QTextDocument
from PySide6.QtWidgets import QApplication, QScrollArea

from playground import layers as L
from playground.api.project import Project
from playground.explain.subjects import ParameterSubject
from playground.lessons.format import built_in
from playground.model.named_settings import with_settings
from playground.model.optimizers import Adam
from playground.model.parts import OPTIMIZER
from playground.project import examples
from playground.project.examples import Panel
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from playground.training.work import run_to_end
from playground.ui.panels.debugger.typesetting import Typesetter
from playground.ui.theme.schemes import LIGHT
from playground.ui.widgets.menus import list_commands
from tests.playground.ui.panels import command, rest
from tests.playground.ui.test_docks import clipped
from tests.playground.ui.user import centre


def on_a_laptop(user):
    user.window.resize(1366, 728)
    QApplication.processEvents()
    user.window.docks.reset()  # The panels take the sizes that they have when it opens so small.
    rest(user)
    return user


def assert_fits(window, what):
    assert (window.size().toTuple(), clipped(window)) == ((1366, 728), []), what
    areas = (x for x in window.findChildren(QScrollArea) if x.isVisible())
    assert [x for x in areas if x.widget().width() > x.viewport().width()] == [], what


def first_weight(user, part="weight"):
    return ParameterSubject(Pin(user.window.editor.plan.parameters[0].key, (0, 0)), part)


@pytest.mark.slow
def test_every_example_opens_on_its_page_at_its_pace_and_fits_a_laptop(user):
    window = on_a_laptop(user).window
    for name, example in examples.catalogue().items():
        window.files.load(name)
        rest(user)
        shown = window.central.page_title, window.central.speed.value
        assert shown == (example.page or "Network", example.speed), name
        assert_fits(window, name)
    assert all(window.docks.titled(title) for title in set(Panel.__args__) - {"Palette"})


def test_flat_out_is_one_click_away_and_a_pace_does_not_outlast_its_example(launch):
    user = launch("spiral", staged=True)
    central = user.window.central
    assert central.neurons.boundary.isVisible()
    user.click(central.flat_out)
    assert (central.speed.value, central.flat_out.isVisible()) == (None, False)
    user.window.files.load("xor")
    assert central.speed.value == 30
    user.press("Ctrl+N")
    assert central.speed.value is None


def test_the_toolbar_shows_a_momentum_wherever_it_names_the_optimizer(launch):
    user = launch("xor")
    window, toolbar = user.window, user.window.toolbar
    assert toolbar.momentum.text() == "0.9"
    user.click(toolbar.momentum)
    user.press("Ctrl+A")
    user.type("0.5")
    user.press("Return")
    assert window.editor.document.optimizer.momentum == 0.5
    window.docks.set_aside("test")
    seen = set()
    for width in range(800, 1400, 50):
        window.resize(width, 700)
        assert clipped(toolbar) == []
        seen.add((toolbar.optimizer.isVisible(), toolbar.momentum.isVisible()))
    assert seen == {(False, False), (True, True)}
    window.editor.put(OPTIMIZER, Adam())
    assert (toolbar.optimizer.isVisible(), toolbar.momentum.isVisible()) == (True, False)


def test_the_tour_covers_nothing_moves_on_as_things_are_done_and_shows_once(launch, stored):
    user = launch("xor", preferences=stored())
    window, tour, central = user.window, user.window.tour, user.window.central
    tour.start_if_new()

    def expect(title, target):
        user.wait_until(lambda: tour.title.text() == title)
        place = window.mapFromGlobal(centre(target))
        user.wait_until(lambda: tour.ring.geometry().contains(place))
        assert tour.geometry().bottom() < central.geometry().top()
        assert tour.geometry().top() >= window.toolbar.geometry().bottom()

    expect("Train", window.toolbar.train)
    user.train(5)
    expect("Look", central.tabs)
    user.click(central.tabs.mapToGlobal(central.tabs.tabRect(2).center()))
    expect("Ask why", window.inspector)
    user.click(window.inspector.detail.gradient_column.map)
    expect("Go back", central.timeline)
    user.click(central.timeline.slider)
    user.press("Alt+1")
    expect("Build", window.layer_palette)
    rest(user)
    user.drop_layer(L.ReLU, user.on_wire_into("fc2"))
    expect("Learn", window.menuBar())
    user.click(tour.next)
    assert not tour.isVisible()
    (again := launch(preferences=stored()).window.tour).start_if_new()
    assert not again.isVisible()


def test_a_weight_shows_its_chain_rule_lit_and_copies_it_as_latex(launch):
    user = on_a_laptop(launch("chain-rule"))
    window, explain = user.window, user.window.explain
    window.focus.explain(first_weight(user))
    user.wait_until(lambda: explain.chain)
    words = explain.text.toPlainText().split()
    numbers = ["−1.634", "(−2.525)", "1.5", "0.6963", "0.5", "3.014", "(−0.3)", "0.6963", "0.5"]
    assert [word for word in words if word in numbers] == numbers
    assert window.focus.highlight.nodes == {(2,), (3,), (4,), (5,)}
    user.wait_until(lambda: explain.text.verticalScrollBar().maximum() == 0)
    user.click(explain.latex)
    assert (
        r"\frac{\partial \text{tanh1}_{0}}{\partial \text{fc1}_{0}}"
        in QApplication.clipboard().text()
    )
    user.press("Ctrl+2")
    assert window.focus.highlight is None


def test_a_long_chain_rule_is_broken_into_lines(launch):
    user = on_a_laptop(launch("lenet-mnist"))
    user.window.focus.explain(ParameterSubject(Pin(first_weight(user).element.key, (0, 0, 2, 2))))
    user.wait_until(lambda: user.window.explain.chain)
    QApplication.processEvents()
    assert "all other paths" in user.window.explain.text.toPlainText()
    assert user.window.explain.text.horizontalScrollBar().maximum() == 0


def test_a_handout_is_saved_with_or_without_blanks_and_a_large_network_is_refused(launch, tmp_path):
    user, pages = launch("backprop-by-hand"), {}
    for query in ("worked step", "exercise with"):
        command(user, query)
        user.give_path(path := tmp_path / f"{query[0]}.pdf")
        user.wait_until(path.exists)
        pages[query[0]] = len(re.findall(rb"/Type /Page\b", path.read_bytes()))
    assert 0 < 2 * pages["w"] <= pages["e"] <= 6
    assert not user.window.files.is_modified
    user.window.files.load("spiral")
    command(user, "worked step")
    assert "room for 60 weights" in user.answer("OK")


def test_a_lesson_is_done_with_mouse_and_keys_and_gives_the_panels_back(launch, stored):
    user = on_a_laptop(launch(preferences=stored()))
    window, panel = user.window, user.window.course.panel
    command(user, "lessons backprop")
    assert (panel.isVisible(), window.inspector.isVisible()) == (True, False)

    def go_on():
        user.wait_until(panel.next.isEnabled)
        assert_fits(window, panel.title.text())
        user.click(panel.next)
        rest(user)

    assert not panel.next.isEnabled()
    user.press("F7")
    go_on()
    assert "is 0.4373" in panel.text.plain
    user.fill("Answer", "2.525")
    assert "look at the sign" in panel.feedback.plain
    assert panel.reveal.isVisible()
    for typed in ("-2.525", "-2.525*1.5 - 0.3*3.014", "1 - y^2", "-1.634"):
        assert panel.field.hasFocus()
        user.fill("Answer", typed)
        assert panel.next.hasFocus()
        go_on()
    user.press("F8")
    go_on()
    assert window.central.page_title == "Neurons"
    window.focus.explain(first_weight(user))
    go_on()
    user.click(panel.choices[1].label)
    user.click(panel.commit)
    assert not panel.feedback.isVisible()
    user.press("F9")
    user.wait_until(lambda: panel.feedback.plain == "The answer is: Raise it")
    go_on()
    assert "3 of 5 right" in panel.text.plain
    user.click(panel.leave)
    assert (panel.isVisible(), window.inspector.isVisible()) == (False, True)
    assert window.files.name == "chain-rule"
    assert stored().get("lessons/3-backpropagation")
    titles = [x.title for x in list_commands(window.menuBar()) if x.menu == "Lessons"]
    assert len(titles) == len(built_in()) + 1


@pytest.mark.slow
def test_every_step_of_every_lesson_fits_a_laptop(user):
    window = on_a_laptop(user).window
    for lesson in built_in():
        window.lessons.start(lesson)
        if QApplication.activeModalWidget():
            user.answer("Discard")
        for step in lesson.steps:
            rest(user)
            assert_fits(window, step.title)
            assert window.docks[window.runs].isHidden()
            if not step.reset:
                window.run.run_phase(Phase.UPDATE)  # So that a reset has a run to keep.
                rest(user)
            window.lessons.next()


def test_a_dropped_lesson_opens_and_its_text_stays_text(user, tmp_path):
    text = "<img src='a.png'> <h1>big</h1> & **bold**"
    body = f'title = "T"\nproject = "xor"\n[[step]]\ntitle = "<i>A"\ntext = "{text}"\n'
    (path := tmp_path / "A.LESSON").write_text(body, "utf-8")
    user.window.importer.open_paths([path])
    html = user.window.course.panel.text.text()
    assert re.findall(r"<(\w+)", html) == ["p", "b"]
    path.write_text(body.replace("xor", "none"), "utf-8")
    user.window.importer.open_paths([path])
    assert "must be an example" in user.answer("OK")
    assert user.window.lessons.lesson.title == "T"


def test_an_exercise_fills_in_only_what_cannot_be_worked_out(themed):
    project = Project.new(with_settings(examples.load("chain-rule"), {"optimizer.momentum": 0.9}))
    project.step()
    handout = run_to_end(project.make_handout())
    typesetter, page = Typesetter(LIGHT, 14, 2000, blanks=handout.known), QTextDocument()

    def numbers(equation):
        page.setHtml("".join(typesetter.lines(equation)))
        return re.findall(r"\d\.\d+", page.toPlainText())

    *others, update = handout.sections
    assert [x for section in others for line in section.equations for x in numbers(line)] == []
    assert [numbers(line) for line in update.equations[:3]] == [["0.9", "1.634"], ["0.01"], []]


def test_explain_gives_its_room_back_and_closes_with_its_project(launch):
    user = on_a_laptop(launch("chain-rule"))
    user.press("Ctrl+Shift+X", "Ctrl+2")  # Qt itself makes a little room for a first tab.
    rest(user)
    window, height = user.window, user.window.central.height()
    for leave in (lambda: user.press("Ctrl+2"), lambda: window.files.load("spiral")):
        window.focus.explain(first_weight(user))
        user.wait_until(lambda: window.explain.chain and window.central.height() < height - 2)
        leave()
        user.wait_until(lambda: abs(window.central.height() - height) <= 2)
        assert window.plots.isVisible()
