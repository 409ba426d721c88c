import pytest

from tests.support.running import succeed


@pytest.fixture(scope="session")
def published(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("published") / "detector"
    succeed("download", "detector", folder, "--file", data / "published-detector/model.h5")
    return folder
