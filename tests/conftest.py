import gc
import os

import pytest

from engine import backend


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Data that tests load stays out of the user's cache, in child processes too."""
    os.environ["NETWORK_PLAYGROUND_CACHE"] = str(tmp_path_factory.mktemp("cache"))


def pytest_report_header():
    if problem := backend.gpu_problem():
        return f"Tests that need a GPU are deselected. {problem}"
    return None


def pytest_collection_modifyitems(config, items):
    if backend.gpu_problem():
        config.hook.pytest_deselected(items=[x for x in items if x.get_closest_marker("gpu")])
        items[:] = [item for item in items if not item.get_closest_marker("gpu")]


def pytest_collection_finish():
    """Otherwise every full collection walks over all the tests, and all of PyTorch."""
    gc.collect()
    gc.freeze()
