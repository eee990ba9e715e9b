"""How the user asks for a likelihood to be maximised."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Literal

from core.errors import InputError, require_choice

Method = Literal[
    "auto",
    "gradient_ascent",
    "newton_raphson",
    "bfgs",
    "lbfgs",
    "trust_region",
    "nelder_mead",
    "differential_evolution",
]


@dataclass(frozen=True)
class OptimizerOptions:
    """None leaves a setting to the method."""

    method: Method = "auto"
    learning_rate: float | None = None
    tolerance: float | None = None  # on each step with a learning rate, and otherwise in nats
    max_iterations: int | None = None
    restarts: int | None = None
    trace: bool = False

    def __post_init__(self) -> None:
        require_choice(self.method, Method, ("optimizer", "method"))
        for name in ("learning_rate", "tolerance"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError("bad_option", f"'{name}' must be above 0.", ("optimizer", name))
        for name, least in (("max_iterations", 1), ("restarts", 0)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and int(value) >= least):
                detail = f"'{name}' must be a whole number, {least} or more."
                raise InputError("bad_option", detail, ("optimizer", name))
        if self.textbook and self.method not in ("gradient_ascent", "newton_raphson"):
            detail = (
                f"'{self.method}' chooses its own steps. Leave out 'learning_rate', or use"
                " 'gradient_ascent' or 'newton_raphson'."
            )
            raise InputError("unused_option", detail, ("optimizer", "learning_rate"))

    @property
    def textbook(self) -> bool:
        return self.learning_rate is not None
