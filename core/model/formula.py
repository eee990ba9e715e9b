"""A formula and its options, read and made into the law of a response."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core import limits
from core.algebra import Expr, constant
from core.distributions.family import COUNT
from core.distributions.law import Law, Mixture
from core.errors import InputError, Path, suggest
from core.kernel.summary import Summary
from core.language.parser import parse_kept, parse_relation
from core.language.syntax import Node
from core.model.ahead import summarise_ahead
from core.model.component import Component
from core.model.design import build_design
from core.model.draft import Draft
from core.model.families import FORMULA_FAMILIES
from core.model.frame import require_column
from core.model.response import Response, read_response, response_column
from core.model.spec import ModelSpec
from core.model.terms import expand
from core.table import Table


class Formula:
    """Reads the text at once, so that `columns` is known before any row is chosen."""

    def __init__(self, spec: ModelSpec, table: Table, path: Path) -> None:
        self.spec, self.path = spec, path
        self._ahead: Summary | None = None
        self.family = "normal" if spec.family in (None, "gaussian") else str(spec.family)
        self._choose("family", self.family, list(FORMULA_FAMILIES), "a family")
        links = FORMULA_FAMILIES[self.family].links
        self.link = links[0] if spec.link is None else spec.link
        self._choose("link", self.link, links, f"a link of '{self.family}'")
        self.count = 1 if spec.components is None else spec.components
        if not 1 <= self.count <= limits.COMPONENTS:
            detail = f"'components' must be from 1 to {limits.COMPONENTS}."
            raise InputError("model_form", detail, (*path, "components"))
        trials = self._trials_columns(table)

        self.response, right = parse_relation(spec.formula or "", (*path, "formula"), "y ~ x")
        self.sides = {"": right} | {name: self._further_side(name) for name in spec.formulas}
        reserved = [*self.response.names(), *trials, spec.weights or "", spec.censored or ""]
        self.terms = {name: expand(side, table, reserved) for name, side in self.sides.items()}
        if self.family == "ordinal":  # the cut points stand in for the intercept: code as with one
            self.terms[""] = replace(self.terms[""], intercept=True)
        nodes = [node for terms in self.terms.values() for node in terms.nodes]
        self.outcome = response_column(self.response, nodes, table)
        names = [name for node in [*nodes, self.response] for name in node.names()] + trials
        self.columns = [name for name in names if name in table and name != self.outcome]

    def look_ahead(self, table: Table) -> None:
        """For a fit to all the rows, before any column is read."""
        if self.response.kind == "name" and self.spec.weights is None:
            self._ahead = summarise_ahead(self.terms[""], self.outcome, table)

    def build(self, draft: Draft) -> tuple[Response, Law]:
        response = read_response(self.response, self.outcome, self.family, draft)
        designs = {
            name: build_design(terms, draft.frame, self.sides[name], draft.notices, response.values)
            for name, terms in self.terms.items()
        }
        if self._ahead and not draft.frame.rows_dropped:
            designs[""] = replace(designs[""], ahead=self._ahead)
        groups = {name: terms.groups for name, terms in self.terms.items()}
        shared = (draft, response, self.family, self.link, designs, groups, self._trials(draft))
        laws, spans = [], []
        for k in range(self.count):
            first = len(draft.names)
            laws.append(Component(*shared, place=(k, self.count)).law())
            spans.append(np.arange(first, len(draft.names)))
        if self.count == 1:
            return response, laws[0]
        weights = draft.add_weights("w", self.count)
        draft.exchangeable.append(np.column_stack([spans, weights]))
        return response, Mixture(tuple(map(draft.scalar, weights)), tuple(laws))

    def _choose(self, option: str, given: str, known: Sequence[str], what: str) -> None:
        if given not in known:
            listing = ", ".join(known) or "none"
            detail = f"'{given}' is not {what}.{suggest(given, known)} Known: {listing}."
            raise InputError(f"unknown_{option}", detail, (*self.path, option))

    def _further_side(self, name: str) -> Node:
        further = [argument.name for argument in FORMULA_FAMILIES[self.family].further]
        self._choose("formulas", name, further, f"a further parameter of '{self.family}'")
        field = (*self.path, "formulas", name)
        side = parse_kept(self.spec.formulas[name], field, one_sided=True)
        return side.children[1] if side.is_chain("~") else side

    def _trials_columns(self, table: Table) -> list[str]:
        trials, field = self.spec.trials, (*self.path, "trials")
        if trials is None and self.family == "binomial":
            detail = (
                "The binomial family needs 'trials', a column or a number. For a response of 0 and"
                " 1, the family is 'bernoulli'."
            )
            raise InputError("model_form", detail, field)
        if trials is not None and self.family != "binomial":
            raise InputError("model_form", "'trials' goes only with the binomial family.", field)
        if isinstance(trials, str):
            return [require_column(table, trials, field)]
        if trials is not None and not COUNT.contains(np.array(trials, float)):
            raise InputError("model_form", f"'trials' must be {COUNT.description}.", field)
        return []

    def _trials(self, draft: Draft) -> Expr | None:
        trials, frame = self.spec.trials, draft.frame
        if not isinstance(trials, str):
            return None if trials is None else constant(trials)
        cure = f"trials must be {COUNT.description}."
        if frame[trials].is_text:
            frame.refuse(0, f"'{trials}' is text", cure, trials)
        counts = frame[trials].as_numbers
        frame.require(COUNT.contains(counts), counts, f"'{trials}'", cure, trials)
        return draft.inputs.bind(counts)
