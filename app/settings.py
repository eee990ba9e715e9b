"""What an operator can change, through `CREDENCE_*` environment variables."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="CREDENCE_", env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    host: str = Field(default="127.0.0.1", min_length=1)  # empty would mean every interface
    port: int = Field(default=8000, ge=0, le=65535)
    workers: PositiveInt = 4
    max_queue: NonNegativeInt = 64
    time_limit: PositiveFloat = 300  # seconds, well above a sampler's default budget
    max_body_bytes: PositiveInt = 256 * 2**20
