"""The worker's server in the test's own process, driven one request or piece of work at a time."""

from itertools import count

from playground.worker.protocol import Request
from playground.worker.server import Server


class LocalWorker:
    def __init__(self, document=None):
        self.results = results = {}  # A closure over `self` would be a reference cycle.
        self._ids = count(1)
        self.server = Server(lambda reply: results.update({reply.id: reply.result}))
        if document is not None:
            self.call(Server.new, document)

    @property
    def session(self):
        return self.server.project.session

    @property
    def trainer(self):
        return self.session.trainer

    def send(self, method, *args):
        """Returns the request's id, under which `results` gets its reply."""
        self.server.receive(Request(id := next(self._ids), method, args))
        return id

    def call(self, method, *args):
        """Returns the result of a request that is answered at once."""
        return self.results[self.send(method, *args)]

    def poll(self, *probes):
        return self.call(Server.poll, probes)

    def work(self, pieces=1):
        for _ in range(pieces):
            self.server.work()

    def finish(self):
        """Work until there is nothing left to do, and return the frame that follows."""
        while self.server.idle_seconds is not None:
            self.server.work()
        return self.poll()

    def train(self, steps):
        self.call(Server.set_running, True)
        self.work(steps)
        self.call(Server.set_running, False)
