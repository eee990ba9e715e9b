"""The route for eliciting a belief."""

from app.belief.elicit.schemas import ElicitRequest, ElicitResponse, Odds
from app.computing import computing_router
from core.belief.bets import Belief, from_odds, from_urn
from core.belief.quantiles import Prior, from_quantiles

router = computing_router("Belief")


@router.post("/bayes/elicit")
def bayes_elicit(request: ElicitRequest) -> ElicitResponse:
    """Turn a bet that feels fair into a probability, or quantiles into a prior."""
    return ElicitResponse.model_validate(_elicit(request))


def _elicit(request: ElicitRequest) -> Belief | Prior:
    if request.urn:
        return from_urn(request.urn.winning, request.urn.total)
    if isinstance(request.odds, Odds):
        return from_odds(request.odds.in_favour, request.odds.against)
    if request.odds is not None:
        return from_odds(request.odds)
    pairs = [(quantile.probability, quantile.value) for quantile in request.quantiles or []]
    return from_quantiles(request.distribution or "", pairs, request.nu)
