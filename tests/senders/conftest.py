import pytest

from tests.support.sender_fixture import SenderFixture


@pytest.fixture
def account(mailbox):
    """A filled account on which `learn` has not run."""
    return SenderFixture(mailbox).fill()


@pytest.fixture
def learned_account(account):
    account.learn()
    return account
