import pytest


@pytest.fixture(params=["numpy"])
def device(request):
    return request.param
