"""Tells a supervisor that the service is up."""

from typing import Literal

from fastapi import APIRouter

from app import __version__
from app.schemas import ResponseSchema

router = APIRouter(tags=["Service"])


class Health(ResponseSchema):
    status: Literal["ok"]
    version: str


@router.get("/health")
async def health() -> Health:
    """Answers once the workers have started, however busy they are."""
    return Health(status="ok", version=__version__)
