"""Each application with its database, shared by the tests of one file."""

import pytest

from shop import VARIANTS, Shop


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keeps the tests that share an application on one of pytest-xdist's workers."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        name = "-".join([item.path.stem, *parameters.get("application", ())])
        item.add_marker(pytest.mark.xdist_group(name))


@pytest.fixture(scope="module")
def cluster(start_module_cluster):
    cluster = start_module_cluster()
    cluster.connect().execute("CREATE ROLE shop LOGIN CREATEDB")
    return cluster


@pytest.fixture(
    scope="module",
    params=[(name, library) for name in VARIANTS for library in VARIANTS[name]],
    ids="-".join,
)
def application(request, cluster):
    shop = Shop(cluster, *request.param)
    yield shop
    shop.kill()


@pytest.fixture
def shop(application):
    application.reset()
    if application.server is None:
        application.start()
    return application
