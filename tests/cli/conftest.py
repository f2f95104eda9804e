import pytest

from footfall import api


@pytest.fixture(scope="session")
def street(tmp_path_factory):
    path = tmp_path_factory.mktemp("street") / "street.npz"
    api.simulate(path, scenario="street", seconds=0.4, grey=False)
    return path
