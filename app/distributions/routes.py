"""The listing, derived from the definitions that models are built from."""

from fastapi import APIRouter

from app.distributions.schemas import (
    Catalogue,
    DistributionArgument,
    ListedDistribution,
    ListedFamily,
)
from core.distributions import FAMILIES
from core.distributions.family import POSITIVE, Argument, Family
from core.language.translate import USER_FUNCTIONS
from core.model.families import FORMULA_FAMILIES

router = APIRouter(prefix="/v1", tags=["Service"])

# These three are of several numbers or of other distributions, so they are not families.
_COMPOSITE = (
    ListedDistribution(
        name="dirichlet",
        signature="dirichlet(a, ...)",
        arguments=[DistributionArgument(name="a", domain=POSITIVE.description)],
        support="weights that add up to 1",
        uses=["prior"],
        proper=True,
        censoring=False,
    ),
    ListedDistribution(
        name="lkj",
        signature="lkj(eta)",
        arguments=[DistributionArgument(name="eta", domain=POSITIVE.description)],
        support="the correlations of a group term",
        uses=["prior"],
        proper=True,
        censoring=False,
    ),
    ListedDistribution(
        name="mixture",
        signature="mixture(w, component, ...)",
        arguments=[
            DistributionArgument(name="w", domain="the first of two weights, or else a simplex"),
            DistributionArgument(name="component", domain="a distribution"),
        ],
        support="that of its components",
        uses=["likelihood"],
        proper=True,
        censoring=True,
    ),
)


@router.get("/distributions")
async def distributions() -> Catalogue:
    """Every distribution, formula family, link and function that a model may use."""
    families = [
        ListedFamily(
            name=name, links=list(family.links), further_parameters=_arguments(family.further)
        )
        for name, family in FORMULA_FAMILIES.items()
    ]
    return Catalogue(
        distributions=[*map(_listed, FAMILIES.values()), *_COMPOSITE],
        families=families,
        functions=list(USER_FUNCTIONS),
    )


def _listed(family: Family) -> ListedDistribution:
    listed = ListedDistribution(
        name=family.name,
        signature=family.signature,
        arguments=_arguments(family.arguments),
        support=family.support.description,
        uses=["likelihood"] if family.proper else [],
        proper=family.proper,
        censoring=family.has_tails,
    )
    if not family.discrete:
        listed.uses.append("prior")
    return listed


def _arguments(arguments: tuple[Argument, ...]) -> list[DistributionArgument]:
    return [DistributionArgument(name=a.name, domain=a.domain.description) for a in arguments]
