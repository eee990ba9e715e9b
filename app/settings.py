"""What an operator can change, through `CREDENCE_*` environment variables."""

import re
from pathlib import Path
from typing import Literal

from platformdirs import user_data_path
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

_NAMED_KEY = re.compile(r"(?:([\w.-]{1,64}):)?([\w.~+/=-]{16,256})", re.ASCII)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="CREDENCE_",
        env_ignore_empty=True,
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    host: str = Field(default="127.0.0.1", min_length=1)  # empty would mean every interface
    port: int = Field(default=8000, ge=0, le=65535)
    allowed_hosts: str = ""
    api_keys: SecretStr | None = None

    # Looked up only when needed: a container's user may have no home.
    data_dir: Path = Field(default_factory=lambda: user_data_path("credence", appauthor=False))
    database_url: SecretStr | None = None
    keep_datasets_days: float | None = Field(default=None, gt=0, le=36_500)
    keep_jobs_days: float | None = Field(default=None, gt=0, le=36_500)

    workers: PositiveInt = 4
    job_workers: NonNegativeInt = 2
    node_timeout: PositiveFloat = 15
    drain_seconds: NonNegativeInt = 20
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    max_queue: NonNegativeInt = 64
    max_jobs: PositiveInt = 1000
    time_limit: PositiveFloat = 300  # seconds, well above a sampler's default budget
    job_time_limit: PositiveFloat = 6 * 3600
    max_body_bytes: PositiveInt = 2**30  # holds 10⁶ × 50 numbers written to 17 digits
    max_rows: PositiveInt = 20_000_000
    max_columns: PositiveInt = 10_000
    max_cells: PositiveInt = 200_000_000
    max_expanded_bytes: PositiveInt = 4 * 2**30

    @field_validator("api_keys")
    @classmethod
    def _check_keys(cls, keys: SecretStr | None) -> SecretStr | None:
        _split_keys(keys)
        return keys

    @field_validator("database_url")
    @classmethod
    def _check_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.match(r"postgres(ql)?(\+psycopg)?://", url.get_secret_value()):
            raise ValueError("Write it as postgresql://user:password@host:port/database")
        return url

    @property
    def named_keys(self) -> list[tuple[str | None, str]]:
        return _split_keys(self.api_keys)

    @property
    def database(self) -> str:
        """The URL, as SQLAlchemy takes it."""
        if self.database_url:
            return "postgresql+psycopg://" + self.database_url.get_secret_value().split("://", 1)[1]
        return f"sqlite:///{self.data_dir.expanduser().absolute() / 'credence.db'}"


def _split_keys(keys: SecretStr | None) -> list[tuple[str | None, str]]:
    named = []
    for entry in keys.get_secret_value().split(",") if keys else []:
        if not (match := _NAMED_KEY.fullmatch(entry.strip())):
            raise ValueError(
                "Write KEY or NAME:KEY, with commas between. A key is 16 to 256 letters, digits "
                "or ._~+/=-"
            )
        named.append((match[1], match[2]))
    if len({key for _, key in named}) < len(named):
        raise ValueError("A key is listed twice")
    return named
