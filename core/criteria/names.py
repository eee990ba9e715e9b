"""The seven criteria, and the kinds that they fall into."""

from collections.abc import Collection

from core.errors import InputError, suggest

CRITERIA = ("aic", "bic", "dic", "waic", "wbic", "loo", "free_energy")
USUAL_CRITERIA = CRITERIA[:5]
FROM_THE_MLE = frozenset({"aic", "bic"})  # the others need priors, and sampling
# In the order in which a verdict prefers them.
PREDICTION = ("loo", "waic", "aic", "dic")
EVIDENCE = ("free_energy", "wbic", "bic")


def require_known(criteria: Collection[str]) -> None:
    for name in sorted(set(criteria) - set(CRITERIA)):
        detail = f"There is no criterion '{name}'.{suggest(name, CRITERIA)}"
        raise InputError("unknown_criterion", detail, ("criteria",))


def in_prose(criterion: str) -> str:
    return "the free energy" if criterion == "free_energy" else criterion.upper()
