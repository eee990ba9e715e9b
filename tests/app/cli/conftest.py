import shutil

import pytest

from tests.app.cli.running import EXAMPLES


@pytest.fixture(autouse=True)
def _among_the_examples(tmp_path, monkeypatch):
    for file in EXAMPLES.glob("*.csv"):
        shutil.copy(file, tmp_path)
    monkeypatch.chdir(tmp_path)
    for name in ("FORCE_COLOR", "NO_COLOR", "COLUMNS", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
