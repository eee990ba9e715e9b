"""A formula and a family, made into the law of a response."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from core import limits
from core.algebra import Expr, constant
from core.algebra.expression import ZERO
from core.distributions import FAMILIES
from core.distributions.continuous import NU, SHAPE, SIGMA
from core.distributions.family import POSITIVE, PROBABILITY, Argument
from core.distributions.law import Law, Mixture, Single
from core.distributions.links import LINKS
from core.errors import InputError, Path, suggest
from core.kernel.predictor import Predictor
from core.language.constants import write_call
from core.language.parser import parse, parse_relation
from core.model.coefficients import CENTRED, Naming, Scale, add_coefficients
from core.model.defaults import WIDTH, centre_and_scale, guess, normal_prior
from core.model.design import Design, build_design
from core.model.draft import Draft, Slot
from core.model.frame import require_column
from core.model.groups import add_group_term
from core.model.response import Response, add_cuts, level_counts, read_response
from core.model.spec import ModelSpec
from core.model.terms import expand
from core.table import Table


@dataclass(frozen=True)
class FormulaFamily:
    """How a distribution's arguments follow from its mean and its further parameters."""

    links: tuple[str, ...]  # the default first
    further: tuple[Argument, ...] = ()
    arguments: Callable[..., tuple[Expr, ...]] = lambda *given: given


_REAL = ("identity", "log", "inverse", "logit", "probit", "cloglog")
_POSITIVE = ("log", "identity", "inverse")
_FRACTION = ("logit", "probit", "cloglog", "log", "identity")
_PHI = Argument("phi", POSITIVE, "shape")
_ZERO = Argument("zero", PROBABILITY, "probability")

FORMULA_FAMILIES = {
    "normal": FormulaFamily(_REAL, (SIGMA,)),
    "student_t": FormulaFamily(_REAL, (SIGMA, NU), lambda mu, sigma, nu: (nu, mu, sigma)),
    "lognormal": FormulaFamily(("identity",), (replace(SIGMA, role="log_scale"),)),
    "gamma": FormulaFamily(_POSITIVE, (SHAPE,), lambda mean, shape: (shape, shape / mean)),
    "exponential": FormulaFamily(_POSITIVE, (), lambda mean: (1 / mean,)),
    "weibull": FormulaFamily(_POSITIVE, (SHAPE,), lambda scale, shape: (shape, scale)),
    "beta": FormulaFamily(_FRACTION, (_PHI,), lambda mean, phi: (mean * phi, (1 - mean) * phi)),
    "bernoulli": FormulaFamily(_FRACTION),
    "binomial": FormulaFamily(_FRACTION),
    "poisson": FormulaFamily(_POSITIVE),
    "negative_binomial": FormulaFamily(_POSITIVE, (_PHI,)),
    "zero_inflated_poisson": FormulaFamily(_POSITIVE, (_ZERO,)),
    "zero_inflated_negative_binomial": FormulaFamily(_POSITIVE, (_PHI, _ZERO)),
    "ordinal": FormulaFamily(("logit", "probit", "cloglog")),
    "categorical": FormulaFamily(("logit",)),
}


class Formula:
    """Reads the text at once, so that `columns` is known before any row is chosen."""

    def __init__(self, spec: ModelSpec, table: Table, path: Path) -> None:
        self.spec, self.path = spec, path
        self.name = {"gaussian": "normal", None: "normal"}.get(spec.family, spec.family or "")
        self._choose("family", self.name, list(FORMULA_FAMILIES), "a family")
        self.family = FORMULA_FAMILIES[self.name]
        self.link = self.family.links[0] if spec.link is None else spec.link
        self._choose("link", self.link, list(self.family.links), f"a link of '{self.name}'")
        if (spec.trials is None) == (self.name == "binomial"):
            detail = "'trials', a column or a number, goes with the binomial family and no other."
            raise InputError("model_form", detail, (*path, "trials"))
        self.count = 1 if spec.components is None else spec.components
        if not 1 <= self.count <= limits.COMPONENTS:
            detail = f"'components' must be from 1 to {limits.COMPONENTS}."
            raise InputError("model_form", detail, (*path, "components"))

        self.response, right = parse_relation(spec.formula or "", (*path, "formula"), "y ~ x")
        trials = (
            [require_column(table, spec.trials, (*path, "trials"))]
            if isinstance(spec.trials, str)
            else []
        )
        reserved = [*self.response.names(), *trials, spec.weights or "", spec.censored or ""]
        self.sides = {"": right}
        for name, text in spec.formulas.items():
            further = [argument.name for argument in self.family.further]
            self._choose("formulas", name, further, f"a further parameter of '{self.name}'")
            side = parse(text, (*path, "formulas", name), one_sided=True)
            self.sides[name] = side.children[1] if side.is_chain("~") else side
        self.terms = {name: expand(side, table, reserved) for name, side in self.sides.items()}
        for variable in (v for terms in self.terms.values() for term in terms.terms for v in term):
            if variable.name == self.response.text:
                raise variable.node.error(
                    "bad_term", f"The response '{variable.name}' cannot predict itself."
                )
        names = [
            name for terms in self.terms.values() for node in terms.nodes() for name in node.names()
        ]
        self.columns = [name for name in [*names, *trials] if name in table]

    def _choose(self, option: str, given: str, known: list[str], what: str) -> None:
        if given not in known:
            detail = f"'{given}' is not {what}.{suggest(given, known)} Known: {', '.join(known) or 'none'}."
            raise InputError(f"unknown_{option}", detail, (*self.path, option))

    def build(self, draft: Draft) -> tuple[Response, Law]:
        response = read_response(self.response, self.name, draft)
        if self.name == "ordinal":  # the cut points stand in for the intercept, so code as with one
            self.terms[""] = replace(self.terms[""], intercept=True)
        designs = {
            name: build_design(terms, draft.frame, self.sides[name], draft.notices)
            for name, terms in self.terms.items()
        }
        laws, spans = [], []
        for k in range(self.count):
            first = len(draft.names)
            laws.append(_Component(self, draft, response, designs, k).law())
            spans.append(np.arange(first, len(draft.names)))
        if self.count == 1:
            return response, laws[0]
        weights = draft.add_vector(
            "w", range(1, self.count + 1), "simplex", np.full(self.count, 1 / self.count)
        )
        key, text = draft.given_prior("w") or ("w", write_call("dirichlet", [1] * self.count))
        draft.slots.append(Slot(key, weights, text, "simplex"))
        draft.exchangeable.append(np.column_stack([spans, weights]))
        return response, Mixture(tuple(map(draft.scalar, weights)), tuple(laws))


@dataclass
class _Component:
    """One copy of the model: the only one, unless it is a mixture."""

    formula: Formula
    draft: Draft
    response: Response
    designs: dict[str, Design]
    k: int

    def law(self) -> Single:
        formula = self.formula
        if formula.name == "ordinal":
            return self._ordinal()
        if formula.name == "categorical":
            return self._categorical()
        trials = self._trials()
        mean = LINKS[formula.link].inverse(self._predictor("", self._naming(), self._scale(trials)))
        arguments = formula.family.arguments(mean, *map(self._further, formula.family.further))
        return Single(FAMILIES[formula.name], (trials, *arguments) if trials else arguments)

    def _naming(self, owner: str | None = None) -> Naming:
        return Naming(
            "" if owner is None else f"{owner}:", f"[{self.k + 1}]" * (self.formula.count > 1)
        )

    def _predictor(self, part: str, naming: Naming, scale: Scale, first: int = 0) -> Expr:
        draft, terms = self.draft, self.formula.terms[part]
        predictor = add_coefficients(draft, self.designs[part], naming, scale, first)
        lookups = [
            each for term in terms.groups for each in add_group_term(draft, term, naming, scale)
        ]
        if lookups or predictor.matrix is not None:
            return draft.inputs.bind(replace(predictor, lookups=tuple(lookups)))
        return ZERO if predictor.offset is None else draft.inputs.bind(predictor.offset)

    def _trials(self) -> Expr | None:
        trials, frame = self.formula.spec.trials, self.draft.frame
        if not isinstance(trials, str):
            return None if trials is None else constant(trials)
        if frame[trials].is_text:
            frame.refuse(0, f"'{trials}' is text", "trials must be whole numbers.", trials)
        return self.draft.inputs.bind(frame[trials].as_numbers)

    @np.errstate(all="ignore")
    def _scale(self, trials: Expr | None) -> Scale:
        frame, formula, y = self.draft.frame, self.formula, self.response.values
        if formula.name == "lognormal":
            y = np.log(np.where(y > 0, y, 1))
        size = 1.0
        if trials:
            size = frame.mean(self.draft.inputs.data(trials)) or 1.0
        mean, sd = centre_and_scale(y / size, frame)
        typical = (
            mean if formula.count == 1 else frame.quantile(y / size, (self.k + 0.5) / formula.count)
        )

        def linked(value: float) -> float:
            """Kept inside the link's range, by half an observation where the data is at its edge."""
            margin = 0.5 / (frame.n * size + 1)
            if formula.family.links is _FRACTION or formula.link in _FRACTION[:3]:
                value = min(max(value, margin), 1 - margin)
            elif value <= 0 and (formula.link == "log" or formula.family.links is _POSITIVE):
                value = margin * sd
            return float(
                LINKS[formula.link].forward(value or (sd if formula.link == "inverse" else 0.0))
            )

        centre = linked(mean)
        spread = {"identity": sd, "inverse": abs(centre)}.get(formula.link, 1.0)
        return Scale(centre, spread, linked(mean + 0.9 * (typical - mean)))

    def _further(self, argument: Argument) -> Expr:
        draft, name = self.draft, argument.name
        start, prior = guess(
            argument.role, self.response.values, draft.frame, (0, self.formula.count)
        )
        if name in self.designs:
            link = LINKS["logit" if argument.domain is PROBABILITY else "log"]
            centre = float(link.forward(start))
            return link.inverse(self._predictor(name, self._naming(name), Scale(centre, 1, centre)))
        (position,) = draft.add([self._naming()(name)], argument.domain, start, [name])
        draft.add_slot(position, prior, name)
        return draft.scalar(position)

    def _ordinal(self) -> Single:
        draft, link, naming = self.draft, self.formula.link, self._naming()
        first = len(draft.names)
        eta = self._predictor("", naming, Scale(0, 1, 0), first=1)
        cuts = add_cuts(draft, naming("cut"), self.response, link)
        design = self.designs[""]
        if given := draft.given_prior(*naming.keys("cut")):
            draft.slots.append(Slot(given[0], cuts, given[1], "ordered"))
        else:
            keys = naming.keys("cut" + CENTRED)
            key, text = draft.given_prior(*keys) or (keys[0], normal_prior(0, WIDTH))
            means = design.centring[0][0, 1:]
            matrix = np.vstack([np.eye(len(cuts)), -np.outer(means, np.ones(len(cuts)))])
            offset = np.full(
                len(cuts), 0.0 if design.offset is None else -draft.frame.mean(design.offset)
            )
            columns = np.concatenate([cuts, first + np.arange(len(means))])
            draft.slots.append(
                Slot(
                    key, cuts, text, "ordered", Predictor(len(cuts), columns, matrix, offset=offset)
                )
            )
        family = FAMILIES["ordinal" if link == "logit" else f"ordinal_{link}"]
        return Single(family, (eta, *map(draft.scalar, cuts)))

    def _categorical(self) -> Single:
        odds = np.log(level_counts(self.response, self.draft))
        scores = [
            self._predictor("", self._naming(level), Scale(centre, 1, centre))
            for level, centre in zip(
                (self.response.levels or ())[1:], odds[1:] - odds[0], strict=True
            )
        ]
        return Single(FAMILIES["categorical"], (ZERO, *scores))
