import pytest


@pytest.fixture(autouse=True)
def _no_plot_fails(caplog):
    """A plot that fails is only logged."""
    yield
    assert not [each for each in caplog.get_records("call") if each.name.startswith("app.reports")]
