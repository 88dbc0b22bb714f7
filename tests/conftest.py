import pytest


@pytest.fixture(params=["cpu"])
def backend(request):
    """Each backend that runs without a GPU."""
    return request.param
