import pytest

from core.belief.search import first_whole


@pytest.mark.parametrize("guess", [-5, 0, 1, 2, 6.4, 7, 8, 1000, 1e300])
@pytest.mark.parametrize("first", [0, 1, 7, 10**9, 2**53, 2**53 + 1])
def test_the_first_whole_number_is_found_from_any_guess(first, guess):
    assert first_whole(lambda count: count >= first, guess) == (first if first <= 2**53 else None)
