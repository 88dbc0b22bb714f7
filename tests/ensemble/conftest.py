import logging

import pytest
from core.conftest import small_water, small_water_file  # noqa: F401


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.DEBUG, "mdlite")
    return caplog
