"""The listing of distributions, formula families and functions."""

from typing import Literal

from pydantic import Field

from app.schemas import ResponseSchema


class DistributionArgument(ResponseSchema):
    name: str
    domain: str = Field(description="The values that it may take.")


class ListedDistribution(ResponseSchema):
    name: str
    signature: str = Field(description="How it is written. Arguments go by position.")
    arguments: list[DistributionArgument]
    support: str = Field(description="The values that it can give.")
    uses: list[Literal["likelihood", "prior"]]
    proper: bool = Field(description="Whether it integrates to 1.")
    censoring: bool = Field(description="Whether its response may be `censored`.")


class ListedFamily(ResponseSchema):
    name: str
    links: list[str] = Field(description="The default first.")
    further_parameters: list[DistributionArgument] = Field(
        description="Each may have its own predictor, in `formulas`."
    )


class Catalogue(ResponseSchema):
    distributions: list[ListedDistribution] = Field(description="For statements and priors.")
    families: list[ListedFamily] = Field(description="For formulas.")
    functions: list[str] = Field(description="For any expression.")
