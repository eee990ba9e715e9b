"""Which priors are conjugate to which families, and the ranges of their arguments."""

from functools import lru_cache

from core.errors import InputError, TooLargeError, suggest
from core.language.constants import read_call

MAX_CATEGORIES = 1000
SHORT_PRIOR = 128  # characters: room for four arguments of 17 digits

# Arguments that act as counts. Within this range, quantiles and tails keep about seven digits.
_SHAPE = (1e-9, 1e16)
_LOCATION = (-1e50, 1e50)
_SCALE = (1e-100, 1e120)

_ARGUMENTS = {
    "beta": {"a": _SHAPE, "b": _SHAPE},
    "gamma": {"shape": _SHAPE, "rate": _SCALE},
    "normal": {"mu": _LOCATION, "sigma": (1e-60, 1e50)},
    "normal_inverse_gamma": {
        "mu": _LOCATION,
        "kappa": (1e-50, 1e16),
        "shape": _SHAPE,
        "scale": _SCALE,
    },
}
_PRIORS = {
    "bernoulli": ("beta",),
    "binomial": ("beta",),
    "poisson": ("gamma",),
    "exponential": ("gamma",),
    "normal": ("normal", "normal_inverse_gamma"),
    "gaussian": ("normal", "normal_inverse_gamma"),
    "categorical": ("dirichlet",),
    "multinomial": ("dirichlet",),
}


def read_prior(text: str, family: str) -> tuple[str, tuple[float, ...]]:
    """The name and arguments of a prior that is conjugate to the family."""
    return (_read_short if len(text) <= SHORT_PRIOR else _read)(text, family)


def _read(text: str, family: str) -> tuple[str, tuple[float, ...]]:
    if family not in _PRIORS:
        detail = f"'{family}' is not one of {', '.join(_PRIORS)}.{suggest(family, _PRIORS)}"
        raise InputError("unknown_family", detail, ("family",))
    name, arguments = read_call(text, ("prior",))

    def refusal(detail: str, code: str = "invalid_prior") -> InputError:
        return InputError(code, detail, ("prior",), text=text)

    if (name, arguments) == ("uniform", (0, 1)) and "beta" in _PRIORS[family]:
        name, arguments = "beta", (1.0, 1.0)
    elif name == "exponential" and len(arguments) == 1 and "gamma" in _PRIORS[family]:
        name, arguments = "gamma", (1.0, *arguments)
    if name not in _PRIORS[family]:
        choices = " or ".join(map(_signature, _PRIORS[family]))
        raise refusal(
            f"The {family} family needs the prior {choices}, not {name}.", "not_conjugate"
        )
    if len(arguments) > MAX_CATEGORIES:
        detail = f"The prior has more than {MAX_CATEGORIES:,} arguments. Merge rare categories."
        raise TooLargeError("too_many_categories", detail, ("prior",))
    ranges = _ARGUMENTS.get(name) or {f"a{k + 1}": _SHAPE for k in range(max(len(arguments), 2))}
    if len(arguments) != len(ranges):
        raise refusal(f"Write {_signature(name)}; the prior has {len(arguments)} argument(s).")
    for (argument, (lowest, highest)), value in zip(ranges.items(), arguments, strict=True):
        if not lowest <= value <= highest:
            raise refusal(
                f"In {_signature(name)}, {argument} must be {'positive, ' if lowest > 0 else ''}"
                f"from {lowest:g} to {highest:g}, not {value:g}."
            )
    return name, arguments


_read_short = lru_cache(maxsize=1024)(_read)


def _signature(name: str) -> str:
    return f"{name}({', '.join(_ARGUMENTS.get(name, ('a1', 'a2', '...')))})"
