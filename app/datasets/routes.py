"""The routes for uploads."""

import json
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter, Query, Request, Response

from app.answering import JSON
from app.bodies import while_connected
from app.caller import Caller
from app.datasets.multipart import MULTIPART
from app.datasets.reading import ReadLimits, ReadOptions
from app.datasets.schemas import Dataset, DatasetList
from app.datasets.upload import ingest
from app.errors import Problem, ServiceError, problem_responses
from app.schemas import Page
from app.storage.blobs import delete_with_blobs
from app.storage.tables import datasets, newest_first, owned

router = APIRouter(prefix="/v1/datasets", tags=["Datasets"], responses=problem_responses(422, 503))

_FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
_CONTENT: dict[str, Any] = {
    MULTIPART: {"schema": _FORM},
    "application/octet-stream": {"schema": _FILE},
}


@router.post(
    "",
    status_code=201,
    response_model=Dataset,
    responses=problem_responses(413, 507),
    openapi_extra={"requestBody": {"required": True, "content": _CONTENT}},
)
async def upload_dataset(request: Request, options: Annotated[ReadOptions, Query()]) -> Response:
    """Store a CSV, TSV, Excel or Parquet file, sent as the body or as the multipart `file`."""
    state, content_type = request.app.state, request.headers.get("content-type", "")
    caller = Caller(request.scope["owner"], state.database)
    limits = ReadLimits.of(state.settings)
    async with state.bodies.hold(request) as body:
        disposition = request.headers.get("content-disposition", "")
        work = state.workers.run(ingest, caller, body, content_type, disposition, options, limits)
        outcome = await while_connected(request, work)
    if isinstance(outcome, Problem):
        return outcome.response()
    return Response(
        outcome, 201, {"Location": f"{router.prefix}/{json.loads(outcome)['id']}"}, JSON
    )


@router.get("")
def list_datasets(request: Request, page: Annotated[Page, Query()]) -> DatasetList:
    """The caller's datasets."""
    query = newest_first(datasets, request.scope["owner"], page.limit, page.before)
    with request.app.state.db.transaction() as connection:
        rows = connection.execute(query).all()
    return DatasetList(datasets=[Dataset.model_validate_json(row.description) for row in rows])


@router.get("/{id}", responses=problem_responses(404))
def get_dataset(request: Request, id: str) -> Dataset:
    """A dataset's columns, and how its file was read."""
    query = sa.select(datasets.c.description).where(owned(datasets, request.scope["owner"], id))
    with request.app.state.db.transaction() as connection:
        if description := connection.scalar(query):
            return Dataset.model_validate_json(description)
    raise _unknown()


@router.delete("/{id}", status_code=204, responses=problem_responses(404, 507))
def delete_dataset(request: Request, id: str) -> None:
    """Delete a dataset. A job that has yet to read it will fail."""
    with request.app.state.db.transaction() as connection:
        if not delete_with_blobs(connection, datasets, owned(datasets, request.scope["owner"], id)):
            raise _unknown()


def _unknown() -> ServiceError:
    return ServiceError(404, "unknown_dataset", "There is no dataset with this id.")
