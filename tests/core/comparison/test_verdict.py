import numpy as np
import pytest

from core.comparison.pairing import Paired
from core.comparison.verdict import on_evidence, on_prediction
from core.criteria.criterion import Criterion
from core.errors import Notice

WHY = Notice("test", "It is singular.")
ABSENT = Criterion.absent(WHY)


def scored(deviance, se=0.0, mcse=0.0):
    """Over ten rows, with that standard error against a model whose own is 0."""
    rows = deviance / 10 + se * np.repeat([-0.3, 0.3], 5)
    return Criterion.of_loss(deviance, 10, mcse=mcse, pointwise=rows)


def table(**criteria):
    return {k: Paired(dict(zip("abc", row, strict=False)), None) for k, row in criteria.items()}


@pytest.mark.parametrize(
    ("rivals", "decisive"),
    [
        ([scored(10, se=4.9)], True),
        ([scored(10, se=5.1)], False),
        ([scored(10, mcse=5.1)], False),
        ([scored(10, se=4, mcse=4)], False),
        ([scored(5, se=0.1)], False),
        ([scored(10, se=1), scored(40, se=21)], False),
        ([Criterion.of_loss(15, 10)], False),  # with no rows to pair, the error is 2√lead
        ([Criterion.of_loss(17, 10)], True),
    ],
)
def test_decisive_needs_a_sure_lead_over_every_rival(rivals, decisive):
    verdict = on_prediction(table(loo=[scored(0), *rivals]), None)
    assert (verdict.model, verdict.decisive) == ("a", decisive)
    assert verdict.lead.rival == "abc"[len(rivals)]
    assert ("not decisive" in verdict.summary) != decisive


def test_takes_the_first_criterion_that_is_reliable_for_all():
    doubtful, sound = [scored(0).doubted(WHY), scored(50)], [scored(50), scored(0)]
    verdict = on_prediction(table(dic=sound, aic=sound, waic=doubtful, loo=doubtful), None)
    assert (verdict.criterion, verdict.model, verdict.decisive) == ("aic", "b", True)


def test_without_one_it_prefers_to_cover_every_model_and_is_not_decisive():
    paired = table(
        free_energy=[scored(0), scored(50), ABSENT],
        wbic=[scored(50).doubted(WHY), scored(90).doubted(WHY), scored(0)],
    )
    verdict = on_evidence(paired, lambda *_: pytest.fail("other priors cannot change the answer"))
    assert (verdict.criterion, verdict.model) == ("wbic", "c")
    assert not verdict.decisive
    assert not verdict.reliable
    assert "For 'a', 'b', WBIC is unreliable. It is singular." in verdict.summary


def test_no_winner_without_two_values():
    verdict = on_prediction(table(aic=[scored(0), ABSENT]), None)
    assert (verdict.model, verdict.criterion, verdict.decisive) == (None, None, False)
    assert WHY.message in verdict.summary
    assert "loo, waic" in on_prediction(table(bic=[scored(0), scored(9)]), None).summary


def test_a_criterion_of_rows_cannot_settle_a_question_about_groups():
    assert not on_prediction(table(dic=[scored(0), scored(50)]), "site").decisive
