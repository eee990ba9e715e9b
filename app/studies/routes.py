"""The route for simulation studies."""

from app.computing import computing_router
from app.modelling import open_table
from app.studies.schemas import StudyRequest, StudyResponse
from core.studies import run_study

router = computing_router("Studies")


@router.post("/studies")
def studies(request: StudyRequest) -> StudyResponse:
    """Simulate from a known truth, and see how models, criteria and estimates behave."""
    study = run_study(
        request.truth.model.spec(),
        request.truth.values,
        [model.spec() for model in request.models],
        request.plan(),
        predictors=request.predictors,
        data=open_table(request.data, request.dataset),
        fixed=request.design == "fixed",
        level=request.level,
        seed=request.seed,
    )
    return StudyResponse.model_validate(study)
