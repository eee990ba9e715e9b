"""What every result says about the model that it came from."""

from dataclasses import dataclass

from core.errors import Notice
from core.model import Model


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


def laplace_notice(affected: str, error: float | None = None) -> Notice:
    """`error` is how far the approximation overstates the deviance, if that was measured."""
    size = "Its error is in no se or mcse"
    if error is not None:
        side = "high" if error > 0 else "low"
        size = f"Quadrature shows the deviance here to be {abs(error):,.2f} too {side}"
    message = (
        f"For {affected}, the group effects are integrated out by Laplace's approximation. {size}."
        " The error is largest for many small groups of binary rows or low counts."
    )
    return Notice("laplace_approximation", message)
