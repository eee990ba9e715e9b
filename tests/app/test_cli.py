import pytest

from app import cli


@pytest.fixture
def served(monkeypatch):
    settings = []
    monkeypatch.setattr(cli, "serve", settings.append)
    return settings


def test_it_listens_on_loopback_by_default(served, monkeypatch):
    monkeypatch.delenv("CREDENCE_HOST", raising=False)
    cli.main(["serve"])
    assert served[0].host == "127.0.0.1"


def test_options_override_the_environment(served, monkeypatch):
    monkeypatch.setenv("CREDENCE_PORT", "1234")
    monkeypatch.setenv("CREDENCE_WORKERS", "7")
    cli.main(["serve", "--port", "4321"])
    assert (served[0].port, served[0].workers) == (4321, 7)


def test_a_bad_setting_is_named(served, monkeypatch, capsys):
    monkeypatch.setenv("CREDENCE_TIME_LIMIT", "soon")
    with pytest.raises(SystemExit, match="2"):
        cli.main(["serve"])
    assert "(CREDENCE_TIME_LIMIT) is 'soon'" in capsys.readouterr().err
