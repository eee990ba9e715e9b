"""The route for probability queries."""

from collections.abc import Mapping

from app.computing import computing_router
from app.probability.schemas import QueryRequest, QueryResponse, State
from core.belief.query import ask
from core.belief.sample import label
from core.belief.tables import Joint, Network, Outcome, Row, Table

router = computing_router("Probability")


@router.post("/probability/query")
def probability_query(request: QueryRequest) -> QueryResponse:
    """Marginal, joint and conditional probabilities, from a joint table or a network."""
    return QueryResponse.model_validate(ask(_model(request), request.query, _named(request.given)))


def _model(request: QueryRequest) -> Joint | Network:
    if request.network is None:
        return Joint([Outcome(_named(row.values), row.probability) for row in request.joint or []])
    tables = []
    for table in request.network:
        rows = [Row(_named(row.given), row.probabilities) for row in table.rows or []]
        tables.append(Table(table.variable, table.probabilities, rows or None))
    return Network(tables)


def _named(states: Mapping[str, State]) -> dict[str, str]:
    return {variable: label(state) for variable, state in states.items()}
