"""What the requests and responses of every endpoint that takes a model share."""

from pydantic import Field

from app.caller import CALLER
from app.reports.keeping import being_kept
from app.schemas import Data, Integer, RequestSchema, ResponseSchema, Warning
from core.errors import InputError
from core.model import Model, ModelSpec, build_model
from core.table import Table


class ModelSchema(RequestSchema):
    """Give exactly one of `formula`, `likelihood` and `log_likelihood`."""

    formula: str | None = Field(default=None, description="As in R: `y ~ x + C(g) + (1 | site)`.")
    likelihood: str | None = Field(
        default=None, description="A statement: `y ~ normal(a * exp(-k * x), sigma)`."
    )
    log_likelihood: str | None = Field(
        default=None, description="One row's log density: `log(k) - k * y`."
    )
    name: str | None = None
    family: str | None = Field(default=None, description="Of a formula; `normal` by default.")
    link: str | None = Field(default=None, description="Of a formula; each family has a default.")
    trials: str | float | None = Field(
        default=None, description="For `binomial`: a column or a number."
    )
    levels: list[str | float | bool] | None = Field(
        default=None, description="The levels of the response, lowest first."
    )
    formulas: dict[str, str] = Field(
        default={}, description='Predictors for further parameters: `{"sigma": "~ dose"}`.'
    )
    components: Integer | None = Field(
        default=None, description="Makes a mixture of so many copies of a formula."
    )
    parameters: list[str] = Field(
        default=[], description="A statement's parameters that have no prior, start or bounds."
    )
    group_effects: list[str] | None = Field(
        default=None, description="A statement's indexed parameters to integrate out."
    )
    priors: dict[str, str] = Field(default={}, description='`{"x": "normal(0, 1)"}`')
    start: dict[str, float] = Field(default={}, description="Where the search for a fit begins.")
    bounds: dict[str, list[float | None]] = Field(
        default={}, description="`[lower, upper]` by parameter, with null for no bound."
    )
    weights: str | None = Field(default=None, description="A column of whole-number frequencies.")
    censored: str | None = Field(
        default=None,
        description="A column of 0 and 1 (right-censored), or of `none`, `left` and `right`.",
    )
    derived: dict[str, str] = Field(
        default={}, description="Expressions of the parameters, to report with intervals."
    )

    def spec(self) -> ModelSpec:
        return ModelSpec(**dict(self))


def open_table(data: Data | None, dataset: str | None, prefix: str = "") -> Table | None:
    """The table in the field `data` or the field `dataset`, whose names may have a prefix."""
    inline, stored = f"{prefix}data", f"{prefix}dataset"
    if dataset is None:
        return None if data is None else Table(data, (inline,))
    if data is not None:
        raise InputError("conflicting_fields", f"Give {inline} or {stored}, not both.", (stored,))
    from app.datasets.columns import described, stored_table  # the command line needs no database

    if kept := being_kept():
        kept.uploads[stored] = described(CALLER.get(), dataset, (stored,)).model_dump(mode="json")
    return stored_table(CALLER.get(), dataset, (stored,))


class DataRequest(RequestSchema):
    """A request about a table."""

    data: Data | None = Field(default=None, description="Columns or rows. Or give `dataset`.")
    dataset: str | None = Field(
        default=None, description="The id of an upload, in place of `data`."
    )
    seed: Integer = Field(default=0, ge=0, lt=2**63, description="One seed, one answer.")
    level: float = Field(default=0.95, gt=0, lt=1, description="Of every interval.")

    def table(self) -> Table:
        if (table := open_table(self.data, self.dataset)) is None:
            raise InputError("missing_field", "data or dataset is required.", ("data",))
        return table


class ModelRequest(DataRequest):
    """A request about one model of a table."""

    model: ModelSchema

    def build(self) -> Model:
        return build_model(self.model.spec(), self.table())


class ModelResult(ResponseSchema):
    """Filled from a result that extends `core.description.Description`."""

    name: str | None
    n: int = Field(description="The rows used, each counted by its weight.")
    d: int = Field(description="The parameters estimated, apart from group effects.")
    rows_dropped: int = Field(description="Rows left out for a null in a used column.")
    log_jacobian: float = Field(
        description="What a transformed response adds to the log-likelihood; already included."
    )
    censored: dict[str, int] | None = Field(description="How many rows are of each kind.")
    group_effects: list[str] = Field(description="The parameters that are integrated out.")
    priors: dict[str, str] = Field(description="The model's priors, as they can be sent back.")
    warnings: list[Warning]
