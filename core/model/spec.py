"""A model as the user writes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from core.errors import InputError, Path

_FORMULA_ONLY = ("family", "link", "trials", "formulas", "components")
_STATEMENT_ONLY = ("parameters", "group_effects")


@dataclass(frozen=True)
class ModelSpec:
    """Exactly one of `formula`, `likelihood` and `log_likelihood`, with its options."""

    formula: str | None = None
    likelihood: str | None = None
    log_likelihood: str | None = None
    name: str | None = None
    family: str | None = None
    link: str | None = None
    trials: str | float | None = None
    levels: Sequence[str | float | bool] | None = None
    formulas: Mapping[str, str] = field(default_factory=dict)
    components: int | None = None
    parameters: Sequence[str] = ()
    group_effects: Sequence[str] | None = None
    priors: Mapping[str, str] = field(default_factory=dict)
    start: Mapping[str, float] = field(default_factory=dict)
    bounds: Mapping[str, Sequence[float | None]] = field(default_factory=dict)
    weights: str | None = None
    censored: str | None = None
    derived: Mapping[str, str] = field(default_factory=dict)

    def check(self, path: Path) -> None:
        if [self.formula, self.likelihood, self.log_likelihood].count(None) != 2:
            detail = "Give exactly one of 'formula', 'likelihood' and 'log_likelihood'."
            raise InputError("model_form", detail, path)
        is_formula = self.formula is not None
        for option in _STATEMENT_ONLY if is_formula else _FORMULA_ONLY:
            if getattr(self, option):
                form = "a likelihood statement" if is_formula else "a formula"
                detail = f"'{option}' applies only to {form}. Leave it out."
                raise InputError("model_form", detail, (*path, option))
        for option in ("censored", "levels") if self.log_likelihood is not None else ():
            if getattr(self, option) is not None:
                detail = f"'{option}' needs a response. Write it into 'log_likelihood' instead."
                raise InputError("model_form", detail, (*path, option))
