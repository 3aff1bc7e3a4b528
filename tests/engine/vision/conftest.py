import http.server
import threading
from types import SimpleNamespace

import pytest


@pytest.fixture
def server(monkeypatch):
    """Serves each of its `files` under /good/, and in a faulty way under other folders."""
    monkeypatch.setenv("no_proxy", "*")
    requests, files = [], {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            _, behaviour, name = self.path.split("/")
            requests.append(behaviour)
            content = files[name]
            self.send_response({"missing": 404, "moved": 302}.get(behaviour, 200))
            self.send_header("Location", f"/good/{name}")
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write({"short": content[:9], "wrong": content[::-1]}.get(behaviour, content))

        def log_message(self, *args):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        thread = threading.Thread(target=running.serve_forever, args=(0.01,))
        thread.start()
        base = f"http://127.0.0.1:{running.server_port}"
        yield SimpleNamespace(
            requests=requests, files=files, at=lambda *ways: [f"{base}/{w}/" for w in ways]
        )
        running.shutdown()
        thread.join()
