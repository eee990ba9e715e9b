import re
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

from examples import theorems
from examples.theorems import Network

PAGE = Path(__file__).parents[2] / "docs" / "theory.md"


def test_the_script_makes_every_figure_and_table_of_the_page(tmp_path, capsys):
    theorems.main([str(tmp_path), "--quick"])
    page = PAGE.read_text(encoding="utf-8")
    figures = set(re.findall(r"\(images/(.+?)\)", page))
    assert figures == {path.name for path in tmp_path.iterdir()}
    assert all(ElementTree.parse(tmp_path / name).getroot().tag.endswith("svg") for name in figures)
    headers = [table.splitlines()[0] for table in capsys.readouterr().out.strip().split("\n\n")]
    assert len(headers) == 5
    assert all(header in page for header in headers)


def test_the_exact_coefficient_is_half_the_least_codimension():
    """Beyond the true rank, B A = 0 has a component for each rank k that A may have."""
    for m, n, h, r in product(range(1, 7), range(1, 7), range(1, 13), range(7)):
        if r <= min(m, n, h):
            spare = range(min(m, h) - r + 1)
            sizes = [(n - r) * k + (m - r - k) * (h - r - k) for k in spare]
            exact = (r * (m + n - r) + min(sizes)) / 2, sizes.count(min(sizes))
            assert Network(m, n, h, r).exact() == exact
