"""How much a study does, and the limits on that."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from core.errors import InputError, TooLargeError, suggest
from core.evaluate import CRITERIA
from core.sample.options import SamplerOptions
from core.study.design import Design

MOST_ROWS = 100_000  # in one sample, and in the data
MOST_TEST_ROWS = 1_000_000
MOST_MODELS = 50
MOST_SIZES = 50
MOST_FITS = 200_000  # sizes × models × replications
MOST_FITTED_ROWS = 10**9  # over all the fits
MOST_CELLS = 50_000_000  # of one sample with its test rows

# Replications average the Monte Carlo error away, so each fit may be rougher than a lone one.
ROUGH = SamplerOptions(precision=2, min_ess=200, max_seconds=10)


@dataclass(frozen=True)
class Plan:
    sizes: Sequence[int]
    replications: int = 100
    criteria: Collection[str] = CRITERIA
    sampler: SamplerOptions = ROUGH
    test_rows: int | None = None
    max_seconds: float = 120

    def tests(self, n: int) -> int:
        """On 10n rows, the test adds a fifth to the variance that G has from sample to sample."""
        if not set(self.criteria) - {"aic", "bic"}:
            return 0
        return self.test_rows or max(1000, 10 * n)

    def check(self, models: int, design: Design) -> None:
        for field, counts in {
            "models": [models],
            "sizes": [len(self.sizes), *self.sizes],
            "replications": [self.replications],
            "criteria": [len(self.criteria)],
            "test_rows": [1 if self.test_rows is None else self.test_rows],
        }.items():
            if min(counts) < 1:
                raise InputError("invalid_value", f"'{field}' needs 1 or more.", (field,))
        if len(set(self.sizes)) < len(self.sizes):
            raise InputError("invalid_value", "Give each size once.", ("sizes",))
        for name in self.criteria:
            if name not in CRITERIA:
                detail = f"'{name}' is not a criterion.{suggest(name, CRITERIA)}"
                raise InputError("invalid_value", detail, ("criteria",))

        largest, runs = max(self.sizes), models * self.replications
        cells = (largest + self.tests(largest) + design.rows) * (len(design.names) + 1)
        for field, count, limit, what in (
            ("models", models, MOST_MODELS, "models"),
            ("sizes", len(self.sizes), MOST_SIZES, "sizes"),
            ("sizes", largest, MOST_ROWS, "rows in a sample"),
            ("data", design.rows, MOST_ROWS, "rows of data"),
            ("test_rows", self.tests(largest), MOST_TEST_ROWS, "test rows"),
            ("sizes", cells, MOST_CELLS, "cells in a sample with its test rows"),
            ("replications", runs * len(self.sizes), MOST_FITS, "fits"),
            ("replications", runs * sum(self.sizes), MOST_FITTED_ROWS, "rows to fit in all"),
        ):
            if count > limit:
                detail = f"The study has {count:,} {what}; the limit is {limit:,}."
                raise TooLargeError("study_too_large", detail, (field,))
