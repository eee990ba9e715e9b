"""Likelihoods can be compared only if they are of the same observations, in the same measure."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np

from core.arrays import Array
from core.distributions.law import Law
from core.errors import InputError, Notice
from core.language.parser import parse
from core.model import Model
from core.model.response import Response

_REGROUP = (
    "Grouped trials have a binomial coefficient and an n that single trials lack. Use 'binomial'"
    " with the same 'trials' in every model, or 'bernoulli' in every model."
)


@dataclass(frozen=True)
class _Described:
    """A model that names its response, as one written with `log_likelihood` does not."""

    name: str
    model: Model
    response: Response
    law: Law

    @cached_property
    def trials(self) -> Array | None:
        """In each row, where the response is a number of successes."""
        counts = []
        for single in self.law.singles():
            if single.family.argument(0).role == "trials":
                counts.append(self.model.inputs.data(single.arguments[0]))
            elif single.family.name == "bernoulli":
                counts.append(np.ones(self.model.frame.rows))
            else:
                return None
        return np.max(counts, axis=0)

    @property
    def recoded(self) -> bool:
        """Whether the response is an expression that no Jacobian takes back to the column."""
        has_jacobian = self.response.transform is not None and not self.law.discrete
        return self.response.node.kind != "name" and not has_jacobian


def require_comparable(models: Mapping[str, Model]) -> list[Notice]:
    """Refuses the first model that differs from an earlier one, and warns of what is unsure."""
    described = [
        _Described(name, model, model.response, model.law)
        for name, model in models.items()
        if model.response and model.law
    ]
    with_trials = [each for each in described if each.trials is not None]
    for each in with_trials[1:]:
        _require_same_trials(with_trials[0], each)
    for each in described[1:]:
        _require_same_response(described[0], each)
        _require_same_censoring(described[0], each)
    (first_name, first), *others = models.items()
    for name, model in others:
        _require_same_weights(first_name, first, name, model)
    for name, model in models.items():
        if described and not model.response:
            _require_mention(described[0], name, model)
    return list(_cautions(models, described))


def _refuse(code: str, detail: str, model: Model, option: str | None = None) -> NoReturn:
    """At the option if the model has it, and otherwise at the model."""
    place = (option,) if option and getattr(model.spec, option) is not None else ()
    raise InputError(code, detail, (*model.path, *place))


def _require_same_trials(first: _Described, other: _Described) -> None:
    assert first.trials is not None
    assert other.trials is not None
    if np.array_equal(first.trials, other.trials):
        return
    if (first.trials == 1).all() or (other.trials == 1).all():
        single, grouped = (first, other) if (first.trials == 1).all() else (other, first)
        detail = (
            f"'{grouped.name}' models grouped trials and '{single.name}' single ones. {_REGROUP}"
        )
        _refuse("grouped_against_single", detail, other.model, "trials")
    if first.response.column == other.response.column and len(first.trials) == len(other.trials):
        detail = (
            f"'{first.name}' and '{other.name}' have different numbers of trials, so they describe"
            " different experiments. Give every model the same trials."
        )
        _refuse("different_trials", detail, other.model, "trials")


def _require_same_response(first: _Described, other: _Described) -> None:
    if first.response.column != other.response.column:
        detail = (
            f"'{first.name}' describes the response '{first.response.column}' and '{other.name}'"
            f" describes '{other.response.column}'. Likelihoods of different responses cannot be"
            " compared. If one is a transform of the other, write it in the model, as in"
            " 'log(y) ~ x', and its Jacobian is included."
        )
        _refuse("different_response", detail, other.model)
    if first.law.discrete != other.law.discrete:
        counts, density = (first, other) if first.law.discrete else (other, first)
        detail = (
            f"'{counts.name}' is discrete and gives probabilities of counts or levels, but"
            f" '{density.name}' is continuous and gives a density, which depends on the units of"
            f" '{first.response.column}'. Use discrete families only, or continuous ones only."
        )
        _refuse("counts_against_densities", detail, other.model, "family")
    same_values = np.array_equal(first.response.values, other.response.values)
    if (first.recoded or other.recoded) and not same_values:
        recoded, rival = (other, first) if other.recoded else (first, other)
        detail = (
            f"'{recoded.name}' describes '{recoded.response.node.text}' and '{rival.name}'"
            f" describes '{rival.response.node.text}'. A transformed discrete response is another"
            " outcome, which no Jacobian takes back. Give every model the same left-hand side."
        )
        _refuse("transformed_discrete_response", detail, recoded.model)


def _require_same_censoring(first: _Described, other: _Described) -> None:
    a, b = first.model, other.model
    if not (a.censored_rows or b.censored_rows):
        return
    if not (
        a.spec.censored
        and b.spec.censored
        and a.censored == b.censored
        and np.array_equal(a.frame[a.spec.censored].levels[1], b.frame[b.spec.censored].levels[1])
    ):
        detail = (
            f"'{first.name}' and '{other.name}' do not treat the same rows as censored, so one"
            " scores a value where the other scores a tail. Give every model the same 'censored'."
        )
        _refuse("different_censoring", detail, b, "censored")


def _require_same_weights(first_name: str, first: Model, name: str, model: Model) -> None:
    same_rows = np.array_equal(first.frame.positions, model.frame.positions)
    if not (same_rows and np.array_equal(first.weights, model.weights)):
        detail = (
            f"'{first_name}' and '{name}' weight the rows differently (n is {first.n:,} and"
            f" {model.n:,}), so they describe different data. Give every model the same 'weights'."
        )
        _refuse("different_weights", detail, model, "weights")


def _require_mention(described: _Described, name: str, model: Model) -> None:
    """All that can be checked of a `log_likelihood`: that it reads the same observations."""
    used = parse(model.spec.log_likelihood or "", model.path).names()
    censoring = described.model.spec.censored if described.model.censored_rows else None
    for kind, column in (("response", described.response.column), ("censoring", censoring)):
        if column is not None and column not in used:
            detail = (
                f"'{described.name}' takes its {kind} from '{column}', which the log_likelihood of"
                f" '{name}' never uses. Every model must describe the same observations."
            )
            _refuse(f"different_{kind}", detail, model, "log_likelihood")


def _cautions(models: Mapping[str, Model], described: list[_Described]) -> Iterator[Notice]:
    if unchecked := [name for name, model in models.items() if not model.response]:
        yield Notice(
            "unchecked_log_likelihood",
            f"The log_likelihood of {quoted(unchecked)} is taken on trust. The comparison holds"
            " only if it keeps every constant, and describes the same response as the other models,"
            " as a density where they give densities and as a probability where they do not.",
        )
    from_data = [e.name for e in described if e.response.levels and e.model.spec.levels is None]
    if from_data and any(not e.response.levels and e.trials is None for e in described):
        yield Notice(
            "levels_from_data",
            f"The levels of {quoted(from_data)} are the values that occur, while a model of counts"
            " also spends probability on values that do not. That favours the former: list every"
            " possible value in 'levels'.",
        )


def quoted(names: list[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)
