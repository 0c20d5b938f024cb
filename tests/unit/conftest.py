import pytest

from tests.support.ledgers import ForkPair


@pytest.fixture
def pair(tmp_path):
    return ForkPair(tmp_path)
