"""What can be known of a likelihood's shape by looking at the model."""

from core.algebra import Expr, substitute, symbol
from core.algebra.expression import remembered
from core.algebra.program import BY_WALKER
from core.distributions.law import Mixture, Single
from core.distributions.links import LINKS
from core.model.model import Model

_ETA = symbol("eta")
_CONCAVE_LINKS = {
    "location": ("identity",),
    "log_location": ("identity",),
    "score": ("identity",),
    "probability": ("identity", "log", "logit", "probit", "cloglog"),
    "magnitude": ("log",),
    "rate": ("identity", "log"),
}
_LOG_CONCAVE = (
    *("normal", "lognormal", "laplace", "exponential", "gamma", "weibull", "half_normal"),
    *("bernoulli", "binomial", "poisson", "negative_binomial", "categorical"),
    *("ordinal", "ordinal_probit", "ordinal_cloglog", "beta", "inverse_gamma"),
)


def single_peaked(model: Model) -> bool:
    """Whether the likelihood is known to have one peak: a generalised linear model of a log-concave
    family, with any further argument a single number."""
    law = model.law
    if not isinstance(law, Single) or law.family.name not in _LOG_CONCAVE:
        return False
    return all(
        _is_concave(argument, _CONCAVE_LINKS.get(law.family.argument(position).role, ()), model)
        for position, argument in enumerate(law.arguments)
    )


def is_log_concave(model: Model) -> bool:
    """Whether its distribution is one family that gives up no row, however far out."""
    return isinstance(model.law, Single) and model.law.family.name in _LOG_CONCAVE


def has_normal_errors(model: Model) -> bool:
    return isinstance(model.law, Single) and model.law.family.name in ("normal", "lognormal")


def curved_arguments(model: Model) -> int:
    """How many of the distributions' arguments are not linear, even through a link."""
    assert model.law

    def is_curved(argument: Expr) -> bool:
        while argument.op in ("exp", "logistic", "softplus"):
            argument = argument.args[0]
        return not model.inputs.coefficients(argument)

    arguments = [each for law in model.law.singles() for each in law.arguments]
    arguments += model.law.weights if isinstance(model.law, Mixture) else ()
    return 0 if model.spec.formula else sum(map(is_curved, arguments))


def scale_position(model: Model) -> int | None:
    """Where in theta the scale of the errors is, if it is one parameter by itself."""
    if isinstance(law := model.law, Single):
        for i, argument in enumerate(law.arguments):
            source = model.inputs.get(argument.name)
            if law.family.argument(i).role in ("scale", "log_scale") and isinstance(source, int):
                return source
    return None


def _is_concave(argument: Expr, links: tuple[str, ...], model: Model) -> bool:
    inputs = model.inputs
    unknown = [factor for factor in argument.factors if not inputs.is_data(factor)]
    if not unknown or (len(unknown) == 1 and isinstance(inputs.get(unknown[0].name), int)):
        return True
    # On the log scale an exposure is an offset, and a gamma's shape moves only the intercept.
    curved = [f for f in unknown if not (f.op == "symbol" and inputs.kind(f) == BY_WALKER)]
    if "log" in links and len(curved) == 1 and curved[0].op == "exp":
        return bool(inputs.coefficients(curved[0].args[0]))
    inner = argument
    while not (linear := inputs.coefficients(inner)) and inner.args:
        inner = inner.args[-1]
    return bool(linear) and _is_linked(argument, inner, links)


@remembered(256)
def _is_linked(argument: Expr, predictor: Expr, links: tuple[str, ...]) -> bool:
    inverses = (LINKS[link].inverse(_ETA) for link in links)
    return any(substitute(inverse, {_ETA: predictor}) == argument for inverse in inverses)
