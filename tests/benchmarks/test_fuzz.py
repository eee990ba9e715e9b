import operator
import time

from benchmarks.fuzz import TARGETS, fuzz


def test_mangled_input_is_accepted_or_refused():
    outcomes, failures = fuzz((target, number) for target in TARGETS for number in range(300))
    assert not failures
    # Mangling that is always or never fatal would reach little of the code.
    assert len(outcomes) == 4
    assert min(outcomes.values()) > 30


def test_any_other_error_is_a_failure():
    assert fuzz([("unknown", 0)])[1] == ["unknown 0: KeyError: 'unknown'"]


def test_a_case_that_outlasts_the_patience_fails_and_the_rest_still_run():
    outcomes, failures = fuzz([(time.sleep, 60), (str, 1)], patience=0.5, run=operator.call)
    assert outcomes == {(time.sleep, "failed"): 1, (str, "1"): 1}
    assert "BrokenProcessPool" in failures[0]
