import pytest

from tests.support.bakeoff import forget_providers


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    forget_providers(monkeypatch)
