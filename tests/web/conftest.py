import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
from selectolax.lexbor import LexborHTMLParser

from imapsort.web.app import create_app
from imapsort.web.runtime import RuntimeRegistry

BROWSER_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,*/*;q=0.8"


class PageClient:
    """Sends the requests that a browser sends, without a socket."""

    def __init__(self, harness, registry):
        self._harness = harness
        self._registry = registry
        self._client = create_app(registry).test_client()

    def get(self, path="", **parameters):
        return self._client.get(
            f"/account/personal/{path}", query_string=parameters, headers={"Accept": BROWSER_ACCEPT}
        )

    def post(self, path, **options):
        return self._client.post(f"/account/personal/{path}", **options)

    def find_texts(self, path, selector, **parameters):
        response = self.get(path, **parameters)
        assert response.status_code == 200, response.text
        return [" ".join(node.text().split()) for node in LexborHTMLParser(response.text).css(selector)]

    def review(self, action, *subjects, folder="Quarantine", target=""):
        message_ids = [self._harness.get_record(subject).id for subject in subjects]
        return self.post("review", json={"action": action, "idsByFolder": {folder: message_ids}, "target": target}).json

    def undo(self, result):
        return self.post(f"undo/{result['undoId']}").json

    def finish_training(self):
        self._registry.close()


@pytest.fixture
def connect_client():
    """Return a function that writes a harness's config and returns a PageClient for it."""
    registries = []

    def connect(harness):
        registries.append(RuntimeRegistry(harness.write_config()))
        return PageClient(harness, registries[-1])

    yield connect
    for registry in registries:
        registry.close()


@pytest.fixture
def quarantine_spam():
    """Return a function that has a harness quarantine "spam 0", "spam 1" and so on."""

    def quarantine(harness, message_count=3):
        harness.mailbox.deliver_many(harness.build_spam(f"spam {index}") for index in range(message_count))
        harness.run()
        assert len(harness.mailbox.fetch_uids("Quarantine")) == message_count

    return quarantine


@pytest.fixture
def client(harness, quarantine_spam, connect_client):
    quarantine_spam(harness)
    return connect_client(harness)


@pytest.fixture
def start_server():
    """Return a context manager that runs an imapsort command, and yields the URL that it prints."""

    @contextmanager
    def start(*arguments):
        command = [sys.executable, "-m", "imapsort", *arguments, "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield next(match[0] for line in process.stdout if (match := re.search(r"http://127\S+", line)))
            finally:
                process.terminate()

    return start
