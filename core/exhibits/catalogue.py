"""Which exhibits each model has."""

from collections.abc import Callable, Mapping
from functools import cache, partial

from core.exhibits.fit import Fit, fit_over_data
from core.exhibits.fitted import Fitted
from core.exhibits.influence import influence_of
from core.exhibits.layout import layout_of
from core.exhibits.marginals import marginals_of
from core.exhibits.replicates import replicates_of

Makers = dict[str, Callable[[], object]]


def exhibitors(fits: Mapping[str, Fitted]) -> dict[str, Makers]:
    """For each model, by kind, a function that gives an exhibit or None."""
    drawable = {name: x for name, x in fits.items() if x.model.law and x.theta is not None}
    shared = cache(lambda: layout_of(drawable.values()))

    def fit(fitted: Fitted) -> Fit | None:
        return fit_over_data(fitted, shared() or layout_of([fitted]))

    found: dict[str, Makers] = {}
    for name, fitted in fits.items():
        makers: dict[str, Callable[[Fitted], object]] = {
            "marginals": marginals_of,
            "influence": influence_of,
            "path": lambda fitted: fitted.path,
        }
        if name in drawable:
            makers |= {"fit": fit, "replicates": replicates_of}
        found[name] = {kind: partial(make, fitted) for kind, make in makers.items()}
    return found
