"""Requests whose answers come from outside the project, where a copy of them is at hand."""

import subprocess
import sys
from pathlib import Path

import pytest

CASES = Path(__file__).resolve().parents[2] / "shared" / "reference"
FOLDERS = ["textbook", "exact", "belief", "nist", "traps", "glm", "mixed", "posteriordb"]
FOLDERS += ["evidence", "verdicts", "draws"]


@pytest.mark.skipif(not CASES.exists(), reason="the reference cases are not beside this checkout")
@pytest.mark.parametrize("folder", FOLDERS)
def test_reference_cases(client, folder):
    command = [sys.executable, CASES / "check", str(client.base_url), CASES / folder]
    checked = subprocess.run(command, capture_output=True, text=True, check=False)
    assert checked.returncode == 0, checked.stdout + checked.stderr
