import pytest


@pytest.fixture(params=["cpu", pytest.param("opencl", marks=pytest.mark.slow)])
def backend(request):
    """Each backend that runs without a GPU. PoCL takes about a second to compile each kernel."""
    return request.param
