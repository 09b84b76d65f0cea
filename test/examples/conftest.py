"""The examples' servers, each behind a relay."""

import subprocess
from urllib.parse import urlsplit

import pytest

from relay import relay_to
from shop import EXAMPLES, Shop


@pytest.fixture
def shop(start_cluster):
    return Shop(start_cluster())


@pytest.fixture
def database(shop):
    with relay_to(shop.socket) as relay:
        yield relay


@pytest.fixture
def service(shop, database):
    """The Node example's checkout service"""
    with subprocess.Popen(
        ["node", EXAMPLES / "node/server.js"],
        env=shop.urls(database.port) | {"PORT": "0"},
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            url = urlsplit(server.stdout.readline().strip())
            with relay_to((url.hostname, url.port)) as relay:
                yield relay
        finally:
            server.terminate()
