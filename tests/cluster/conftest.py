import pytest

from tests.support.cluster import dask_cluster
from tests.support.processes import eventually


@pytest.fixture(scope="package")
def shared_cluster(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """Two workers. However a run ends, it must leave no process under them."""
    shared_cluster.restore()
    yield shared_cluster
    eventually(lambda: not shared_cluster.children)
