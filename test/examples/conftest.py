"""The examples' database, behind a relay."""

import pytest

from relay import relay_to
from shop import Shop


@pytest.fixture
def shop(start_cluster):
    return Shop(start_cluster())


@pytest.fixture
def database(shop):
    with relay_to(shop.socket) as relay:
        yield relay
