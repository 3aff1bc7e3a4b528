"""The app without a window or a worker process: a clock, a transport and dialogs to stand in."""

import pickle
from collections import deque
from dataclasses import dataclass, replace

from playground.app.autosave_store import AutosaveStore
from playground.app.controller import POLL_MS, RunController
from playground.app.dialogs import Question
from playground.app.editor import Editor
from playground.app.events import Signal
from playground.app.files import FileController
from playground.app.focus import Focus
from playground.app.recovery import Recovery
from playground.data import cache
from playground.worker.server import Server


@dataclass
class FakeTimer:
    app: "App"
    interval: int
    callback: object
    due: int | None = None

    def start(self):
        self.due = self.app.now + self.interval

    def stop(self):
        self.due = None

    def isActive(self):
        return self.due is not None


class LocalTransport:
    """A real `Server` behind two queues. Messages are pickled, as they are on the pipe."""

    def __init__(self):
        self.received, self.exited = Signal(), Signal()
        self.server, self.sent = None, []
        self.requests, self.replies = deque(), deque()

    @property
    def is_alive(self):
        return self.server is not None

    def start(self):
        self.server = Server(lambda reply: self.replies.append(pickle.dumps(reply)))

    def send(self, request):
        self.sent.append(request)
        self.requests.append(pickle.dumps(request))

    def serve(self):
        """Let the worker read its requests, and then do one piece of work."""
        while self.requests:
            self.server.receive(pickle.loads(self.requests.popleft()))
        if self.is_alive:
            self.server.work()

    def deliver(self):
        while self.replies:
            self.received.emit(pickle.loads(self.replies.popleft()))

    def kill(self):
        self.server = None
        self.requests.clear()
        self.replies.clear()
        self.exited.emit("It was killed.")


class FakeDialogs:
    """Keeps what would be on the screen, the latest last."""

    def __init__(self):
        self.questions, self.choosers, self.verifications = [], [], []

    def show_message(self, text, detail):
        self.ask(Question(text, detail, {}, "OK"))

    def ask(self, question):
        self.questions.append(question)

    def choose_project(self, folder, then):
        self.choosers.append(then)

    choose_destination = choose_weights = choose_export = choose_project

    def show_verification(self, export):
        self.verifications.append(export)


class App:
    """What `MainWindow` builds, less the widgets. Time passes only in `tick`."""

    def __init__(self, autosaves, locks):
        def try_lock(path):
            if path in locks:
                return None
            locks.add(path)
            return lambda: locks.discard(path)

        self.now, self._timers, self.toasts = 0, [], []
        self.worker, self.dialogs, self.editor = LocalTransport(), FakeDialogs(), Editor()
        store = AutosaveStore(autosaves, try_lock)
        self.own = store.create()
        cache.set_folder(self.own.autosave.data_folder)
        self.run = RunController(self.editor, self.worker, self._make_timer)
        self.focus = Focus(self.editor, self.run)
        self.files = FileController(self.editor, self.run, self.dialogs)
        self.recovery = Recovery(
            store, self.own, self.run, self.files, self.dialogs, self._make_timer
        )
        for signal in (self.run.refused, self.files.announced, self.recovery.announced):
            signal.connect(self.toasts.append)

    def _make_timer(self, interval, callback):
        self._timers.append(timer := FakeTimer(self, interval, callback))
        return timer

    @property
    def step(self):
        return self.run.snapshot.step

    @property
    def batch_size(self):
        return self.editor.document.training.batch_size

    def set_batch_size(self, size):
        document = self.editor.document
        self.editor.commit(replace(document, training=replace(document.training, batch_size=size)))

    def wait(self, milliseconds):
        """Let time pass for the window alone, as if the worker were in a long step."""
        self.now += milliseconds
        for timer in self._timers:
            if timer.isActive() and timer.due <= self.now:
                timer.stop()
                timer.callback()

    def tick(self, milliseconds=POLL_MS):
        self.wait(milliseconds)
        self.worker.serve()
        self.worker.deliver()

    def until(self, condition):
        for _ in range(2000):
            if condition():
                return
            self.tick()
        raise AssertionError("it never happened")

    def settle(self):
        self.until(lambda: self.run.is_up_to_date)

    def train(self, steps):
        """Train for at least so many more steps, and pause."""
        self.settle()
        goal = self.step + steps
        self.run.toggle()
        self.until(lambda: self.step >= goal)
        self.run.toggle()
        self.settle()

    def answer(self, label):
        """Click a button of the latest message box, and return what the box said."""
        self.until(lambda: self.dialogs.questions)
        question = self.dialogs.questions.pop()
        if action := (question.answers | {question.cancel_label: question.on_cancel})[label]:
            action()
        return f"{question.text} {question.detail}"

    def choose(self, *choices):
        self.dialogs.choosers.pop()(*choices)

    def save_as(self, path):
        self.files.save_as()
        self.choose(path)
        self.until(lambda: self.files.path == path)
