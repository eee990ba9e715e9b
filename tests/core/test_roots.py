import pytest
from scipy import special

from core.errors import InputError
from core.roots import find_root


def test_the_trace_is_newtons():
    trace = find_root("t^2 - 3", {"t": 1}).trace
    assert [each["t"] for each in trace[:4]] == pytest.approx([1, 2, 7 / 4, 97 / 56])


@pytest.mark.parametrize(
    ("expression", "start", "root"),
    [
        ("x * exp(x) - 1", 1, special.lambertw(1).real),
        ("(x - 1)^2", 3, 1),
        ("(x - 1)^3", 3, 1),
        ("x^2", 1, 0),
        ("x^2 - 2e30", 1, 2e30**0.5),
        ("1e-30 * (x - 5)", 0, 5),
        ("log(x) + 40", 1e-18, 4.248354255291589e-18),
        ("x - 2", 2, 2),
    ],
)
def test_roots(expression, start, root):
    result = find_root(expression, {"x": start})
    assert result.converged
    assert result.root["x"] == pytest.approx(root, rel=1e-10, abs=0 if root else 1e-11)


@pytest.mark.parametrize(
    ("expression", "start", "code"),
    [
        ("x^2 - 2", 0, "zero_derivative"),
        ("x^3 - 2*x + 2", 0, "cycle"),
        ("log(x)", 5, "diverged"),
        ("x^2 + 2", 0.3, "iteration_limit"),
        ("exp(-x)", 700, "not_a_root"),
        ("1 / x", 1e-20, "iteration_limit"),
    ],
)
def test_failures_are_named(expression, start, code):
    result = find_root(expression, {"x": start})
    assert (result.converged, result.root, result.warnings[0].code) == (False, {"x": None}, code)


@pytest.mark.parametrize(
    ("expression", "start"),
    [("x - y", {"x": 1}), ("x - y", {"x": 1, "y": 1}), ("3", {"x": 1}), ("log(x)", {"x": -1})],
)
def test_bad_requests_are_refused(expression, start):
    with pytest.raises(InputError):
        find_root(expression, start)
