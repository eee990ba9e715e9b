"""One copy of a formula's model: its parameters, and the distribution that they fill."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from core.algebra import Expr
from core.algebra.expression import ZERO
from core.arrays import Array
from core.distributions import FAMILIES
from core.distributions.family import FRACTION, POSITIVE, PROBABILITY, Argument
from core.distributions.law import Single
from core.distributions.links import LINKS
from core.kernel.predictor import Predictor
from core.model.coefficients import CENTRED, Naming, Scale, add_coefficients
from core.model.defaults import WIDTH, centre_and_scale, guess, normal_prior, spans
from core.model.design import Design
from core.model.draft import Draft, Slot
from core.model.families import FORMULA_FAMILIES
from core.model.groups import add_group_term
from core.model.response import Response, add_cuts, level_counts
from core.model.terms import GroupTerm

_SHAPES = (1.0, 20.0)  # the range of a start from moments, which outliers sway


@dataclass(frozen=True)
class Component:
    """`designs` and `groups` are by further parameter, with the mean's under ''."""

    draft: Draft
    response: Response
    family: str
    link: str
    designs: Mapping[str, Design]
    groups: Mapping[str, Sequence[GroupTerm]]
    trials: Expr | None
    place: tuple[int, int]  # k of K, in a mixture

    def law(self) -> Single:
        if self.family == "ordinal":
            return self._ordinal()
        if self.family == "categorical":
            return self._categorical()
        family = FORMULA_FAMILIES[self.family]
        mean = LINKS[self.link].inverse(self._predictor("", self._naming, self._scale()))
        arguments = family.arguments(mean, *map(self._further, family.further))
        leading = (self.trials,) if self.trials else ()
        return Single(FAMILIES[self.family], (*leading, *arguments))

    @property
    def _naming(self) -> Naming:
        k, count = self.place
        return Naming(suffix=f"[{k + 1}]" if count > 1 else "")

    def _predictor(self, part: str, naming: Naming, scale: Scale, first: int = 0) -> Expr:
        draft = self.draft
        predictor = add_coefficients(
            draft, self.designs[part], naming, scale, first, any(self.groups.values())
        )
        lookups = [
            lookup
            for term in self.groups[part]
            for lookup in add_group_term(draft, term, naming, scale)
        ]
        if lookups:
            predictor = replace(predictor, lookups=(*predictor.lookups, *lookups))
        if predictor.lookups or predictor.dense is not None:
            return draft.inputs.bind(predictor)
        return ZERO if predictor.offset is None else draft.inputs.bind(predictor.offset)

    def _scale(self) -> Scale:
        frame, y, (k, count) = self.draft.frame, self.response.values, self.place
        if self.family == "lognormal":
            y = np.log(np.where(y > 0, y, 1))
        size = (frame.mean(self.draft.inputs.data(self.trials)) if self.trials else 0) or 1
        y = y if size == 1 else y / size
        mean, sd = centre_and_scale(y, frame)
        margin = 0.5 / (frame.n * size + 1)
        start = centre = self._linked(mean, sd, margin)
        if count > 1:
            typical = frame.quantile(y, (k + 0.5) / count)
            start = self._linked(mean + 0.9 * (typical - mean), sd, margin)
        spread = {"identity": sd, "inverse": abs(centre)}.get(self.link, 1.0)
        return Scale(centre, spread, start)

    def _linked(self, mean: float, sd: float, margin: float) -> float:
        """On the link's scale. Data at the edge of its range moves in by half an observation."""
        link = LINKS[self.link]
        domains = (FORMULA_FAMILIES[self.family].mean, link.domain)
        if FRACTION in domains:
            mean = min(max(mean, margin), 1 - margin)
        elif POSITIVE in domains and mean <= 0:
            mean = margin * sd
        elif self.link == "inverse":
            mean = mean or sd
        return float(link.forward(mean))

    def _further(self, argument: Argument) -> Expr:
        draft, name = self.draft, argument.name
        start, prior = guess(argument.role, self.response.values, draft.frame, (0, self.place[1]))
        if name in self.designs:
            link = LINKS["logit" if argument.domain is PROBABILITY else "log"]
            centre, naming = float(link.forward(start)), replace(self._naming, prefix=f"{name}:")
            return link.inverse(self._predictor(name, naming, Scale(centre, 1, centre)))
        own, family = self._naming(name), FORMULA_FAMILIES[self.family]
        if family.shape and argument.role == "shape" and self.place[1] == 1:
            mean, sd = centre_and_scale(self.response.values, draft.frame)
            start = min(max(family.shape(mean, sd), _SHAPES[0]), _SHAPES[1]) if mean > 0 else start
        positions = draft.add([own], argument.domain, start, [name])
        key, text = (given := draft.given_prior(own, name)) or (own, prior)
        harmless = not draft.has_bounds(own, name) and (not given or spans(text, argument.domain))
        draft.slots.append(Slot(key, positions, text, harmless=harmless))
        return draft.scalar(positions[0])

    def _ordinal(self) -> Single:
        draft, naming = self.draft, self._naming
        first = len(draft.names)
        eta = self._predictor("", naming, Scale(0, 1, 0), first=1)
        cuts = add_cuts(draft, naming("cut"), self.response, self.link)
        if given := draft.given_prior(*naming.keys("cut")):
            draft.slots.append(Slot(given[0], cuts, given[1], "ordered"))
        else:
            keys = naming.keys("cut" + CENTRED)
            key, text = draft.given_prior(*keys) or (keys[0], normal_prior(0, WIDTH))
            draft.slots.append(Slot(key, cuts, text, "ordered", self._centred(cuts, first)))
        family = FAMILIES["ordinal" if self.link == "logit" else f"ordinal_{self.link}"]
        return Single(family, (eta, *map(draft.scalar, cuts)))

    def _centred(self, cuts: Array, first: int) -> Predictor:
        """The cut points less the mean of the predictor, whose coefficients begin at `first`."""
        design, ones = self.designs[""], np.ones(len(cuts))
        means = design.centring[0, 1:]
        columns = np.concatenate([cuts, first + np.arange(len(means))])
        matrix = np.vstack([np.diag(ones), -np.outer(means, ones)])
        return Predictor(len(cuts), columns, matrix, offset=-design.mean_offset * ones)

    def _categorical(self) -> Single:
        log_counts = np.log(level_counts(self.response, self.draft))
        scores = [ZERO]
        for level, log_count in list(zip(self.response.levels or (), log_counts, strict=True))[1:]:
            naming = replace(self._naming, prefix=f"{level}:", prefix_optional=True)
            centre = log_count - log_counts[0]
            scores.append(self._predictor("", naming, Scale(centre, 1, centre)))
        return Single(FAMILIES["categorical"], tuple(scores))
