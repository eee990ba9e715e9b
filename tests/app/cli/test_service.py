import os
import subprocess
import sys

import pytest

from app import cli
from app.cli import service


@pytest.fixture
def served(monkeypatch):
    settings = []
    monkeypatch.setattr(service, "serve", settings.append)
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


@pytest.mark.parametrize("name", ["CREDENCE_API_KEYS", "CREDENCE_DATABASE_URL"])
def test_a_bad_secret_is_not_repeated(served, monkeypatch, capsys, name):
    monkeypatch.setenv(name, "too-short")
    with pytest.raises(SystemExit, match="2"):
        cli.main(["serve"])
    assert name in (message := capsys.readouterr().err)
    assert "too-short" not in message


def test_an_unusable_data_folder_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit, match="CREDENCE_DATA_DIR"):
        cli.main(["worker", "--job-workers", "1", "--data-dir", str(tmp_path / "file")])


def test_a_user_without_a_home_can_name_a_data_folder(tmp_path):
    """As in the container, whose user has no entry in the password file."""
    program = (
        "import platformdirs; platformdirs.user_data_path = lambda *_, **__: 1 / 0;"
        "from app.settings import Settings; print(Settings().data_dir)"
    )
    environment = os.environ | {"CREDENCE_DATA_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.strip() == str(tmp_path)
