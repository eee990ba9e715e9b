"""What the schemas of every resource share."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from app.bulk import takes_array, takes_columns


class RequestSchema(BaseModel):
    """Refuses unknown fields, NaN and Infinity, and values of another JSON type."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class ResponseSchema(BaseModel):
    """Built from a result of `core` by `model_validate`. NaN and Infinity are written as null."""

    model_config = ConfigDict(
        from_attributes=True,
        ser_json_inf_nan="null",
        json_schema_serialization_defaults_required=True,
    )


class Warning(ResponseSchema):
    """Something to know before relying on a result."""

    code: str = Field(description="A stable name, for programs to match.")
    message: str


def example(**body: Any) -> ConfigDict:
    """A request's `model_config`, with the body that /docs offers and a test sends."""
    return ConfigDict(json_schema_extra={"examples": [body]})


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


# Many clients write a whole number as 1000.0 or 1e3, which a strict `int` refuses.
Integer = Annotated[int, BeforeValidator(_whole)]

# `core` checks the cells of the columns that it uses. Checking them here too would nearly double
# the time to parse a table.
Cell = Annotated[Any, WithJsonSchema({"type": ["number", "string", "boolean", "null"]})]
Columns = Annotated[
    dict[str, Annotated[list[Cell], takes_array(nulls=True)]], Field(title="Columns")
]
Rows = Annotated[list[dict[str, Cell]], Field(title="Rows", fail_fast=True), takes_columns()]
Data = Annotated[
    Columns | Rows,
    Field(
        union_mode="left_to_right",
        description="An object of equally long columns, or an array of row objects.",
    ),
]


class Page(BaseModel):
    """The query of a listing, which runs from the newest to the oldest."""

    model_config = ConfigDict(extra="forbid")

    limit: int = Field(default=100, ge=1, le=1000)
    before: str | None = Field(
        default=None, pattern="^[0-9a-f]{32}$", description="The last id of the previous page."
    )
