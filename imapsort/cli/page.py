"""`imapsort ui` and `imapsort demo`, which can both serve the review page."""

lazy import signal

import click

from imapsort.cli.common import get_accounts, get_config_file
from imapsort.errors import ImapsortError
lazy from imapsort.web.server import serve

port_option = click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free port.")
browser_option = click.option("--no-browser", is_flag=True, help="Only print the page's address.")


@click.command("ui", epilog="\b\nExamples:\n  imapsort ui\n  imapsort ui --port 8025 --no-browser")
@port_option
@browser_option
def serve_page(port: int, no_browser: bool) -> None:
    """Search and review your mail in a browser."""
    get_accounts()  # Reports a config error in the terminal rather than on the page.
    serve(get_config_file(), port, click.echo, open_browser=not no_browser)


@click.command("demo", epilog="\b\nExamples:\n  imapsort demo\n  imapsort demo --ui")
@click.option("--ui", "with_page", is_flag=True, help="Then open the review page on the sample mail.")
@port_option
@browser_option
def start_demo(with_page: bool, port: int, no_browser: bool) -> None:
    """See it work on sample mail. It needs no account."""
    try:
        from imapsort.demo.script import run_demo
    except ModuleNotFoundError as error:
        raise ImapsortError(
            f"The demo needs {error.name}, which is not installed.",
            'Install imapsort again with its demo extra, as in: pip install ".[demo]"',
        ) from None
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwinds, so that the temporary directory is removed.
    with run_demo() as config_path:
        if with_page:
            serve(config_path, port, click.echo, open_browser=not no_browser)
