import pytest

from tests.support.filing_fixture import FilingFixture
from tests.support.mailbox import Mailbox


@pytest.fixture
def filer(mailbox):
    return FilingFixture(mailbox).fill_and_learn()


@pytest.fixture
def any_filer(either_server):
    """Once with every extension, and once without MOVE and CONDSTORE."""
    with Mailbox(either_server) as mailbox:
        yield FilingFixture(mailbox).fill_and_learn()
