"""What every result says about the model that it came from."""

from dataclasses import dataclass

from core.errors import Notice
from core.model import Model

LAPLACE = "laplace_approximation"


@dataclass(frozen=True)
class Description:
    """Results extend this, and fill it with `**vars(describe(model, *their_warnings))`."""

    name: str | None
    n: int
    d: int
    rows_dropped: int
    log_jacobian: float
    censored: dict[str, int] | None
    group_effects: list[str]
    priors: dict[str, str]
    warnings: list[Notice]


def describe(model: Model, *warnings: Notice) -> Description:
    """`warnings` follow the model's own. Each is given once."""
    return Description(
        name=model.spec.name,
        n=model.n,
        d=model.d,
        rows_dropped=model.frame.rows_dropped,
        log_jacobian=model.log_jacobian,
        censored=model.censored,
        group_effects=list(model.effects),
        priors=model.priors.texts,
        warnings=list(dict.fromkeys([*model.notices, *warnings])),
    )


def laplace_notice(affected: str) -> Notice:
    """For the results that integrate group effects out by Laplace's approximation."""
    message = (
        f"For {affected}, the group effects are integrated out by Laplace's approximation, whose"
        " error is in no se or mcse. It is largest for many small groups of binary rows or low"
        " counts."
    )
    return Notice(LAPLACE, message)
