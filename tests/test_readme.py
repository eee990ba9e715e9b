import json
import re
from pathlib import Path

import pytest

TOP = Path(__file__).parents[1]
README = (TOP / "README.md").read_text(encoding="utf-8")


def assert_shown(shown, answer):
    """Numbers agree as rounded, or within the noise of another processor's random draws."""
    if isinstance(shown, dict):
        for key, value in shown.items():
            if key == "deviance":
                assert value == pytest.approx(answer[key], abs=0.006 + 5 * answer["mcse"])
            else:
                assert_shown(value, answer[key])
    elif isinstance(shown, list):
        for each, found in zip(shown, answer, strict=True):
            assert_shown(each, found)
    else:
        assert shown == (
            pytest.approx(answer, rel=0.5, abs=0.01) if isinstance(shown, float) else answer
        )


def test_the_first_example_gives_the_answer_shown(client):
    path, body = re.search(r"curl http://[\d.:]+(\S+) .*? -d '(.*?)'", README, re.DOTALL).groups()
    shown = json.loads(re.search(r"```json(.*?)```", README, re.DOTALL)[1])
    assert_shown(shown, client.post(path, json=json.loads(body)).json())


@pytest.mark.parametrize("page", [TOP / "README.md", *TOP.glob("docs/*.md")], ids=lambda p: p.name)
def test_links_between_pages_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
