"""The route for criteria from another sampler's draws."""

from app.answering import also_reads
from app.computing import computing_router
from app.criteria.binary import from_npy, from_npz
from app.criteria.schemas import CriteriaRequest, CriteriaResponse
from core.criteria.matrix import criteria_of

router = computing_router("Evaluation")


@router.post("/criteria")
@also_reads("application/x-npz", from_npz)
@also_reads("application/x-npy", from_npy)
def criteria(request: CriteriaRequest) -> CriteriaResponse:
    """WAIC, LOO, DIC and WBIC from the pointwise log-likelihoods of any sampler.

    The body may also be `log_likelihood` alone as a `.npy` file (`application/x-npy`), or the
    fields as the arrays of an uncompressed `.npz` archive (`application/x-npz`).
    """
    return CriteriaResponse.model_validate(criteria_of(**dict(request)))
