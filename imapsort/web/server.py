"""Serve the page on loopback until interrupted."""

import logging
import threading
import webbrowser
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import waitress

from imapsort.errors import ImapsortError
from imapsort.web.app import MAX_REQUEST_BYTES, create_app
from imapsort.web.guard import HOST, AccessGuard
from imapsort.web.runtime import RuntimeRegistry

_THREAD_COUNT = 8  # Requests that wait for a slow IMAP server must leave threads for searches.


def serve(config_path: Path, port: int, print_text: Callable[[str], None], *, open_browser: bool) -> None:
    with closing(RuntimeRegistry(config_path)) as registry:
        guard = AccessGuard(create_app(registry))
        logging.getLogger("waitress").setLevel(logging.ERROR)
        try:
            server = waitress.create_server(
                guard, host=HOST, port=port, threads=_THREAD_COUNT, max_request_body_size=2 * MAX_REQUEST_BYTES
            )
        except OSError as error:
            raise ImapsortError(
                f"Cannot listen on port {port}: {error.strerror}.", "Choose another with --port."
            ) from None
        origin = f"http://{HOST}:{server.effective_port}"
        print_text(f"The page is at {origin}/{guard.token}/\nKeep that address to yourself. Stop with Ctrl+C.")
        if open_browser:
            # A text-mode browser blocks until it exits.
            threading.Thread(target=webbrowser.open, args=[f"{origin}/{guard.launch_token}/"], daemon=True).start()
        server.run()
