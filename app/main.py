"""Assembles the application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from app import __version__, endpoints, errors, health
from app.access import Gate, configured_owners, is_exposed
from app.bodies import Bodies
from app.datasets import routes as datasets
from app.distributions import routes as distributions
from app.inline import Inline
from app.jobs import routes as jobs
from app.jobs.embedded import embedded_node
from app.jobs.store import Jobs
from app.logs import configure_logging
from app.monitoring import Metrics, Monitor
from app.openapi import complete_openapi
from app.page import routes as page
from app.settings import Settings
from app.storage.expiry import expiring
from app.storage.keys import generated_owners
from app.storage.migrate import prepare
from app.workers import Workers

ROUTERS = (
    *endpoints.ROUTERS,
    distributions.router,
    datasets.router,
    jobs.router,
    health.router,
    page.router,
)


def create_app(settings: Settings, preload: str = endpoints.__name__) -> FastAPI:
    """`preload` is the module that gives workers their endpoints."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        configure_logging(settings.log_level)
        state = app.state
        state.db = await asyncio.to_thread(prepare, settings)
        state.jobs = Jobs(state.db)
        if is_exposed(settings) and not state.owners:
            state.owners = generated_owners(state.db)
        async with AsyncExitStack() as stack:
            stack.callback(state.db.close)
            await stack.enter_async_context(expiring(state.db, settings))
            # Made while the workers start, or the first 404 would hold up every other request.
            documenting = asyncio.create_task(asyncio.to_thread(app.openapi))
            state.workers = await stack.enter_async_context(Workers(settings, preload))
            await documenting
            if settings.job_workers:  # last, or its imports would compete with the above
                state.jobs.wake = await stack.enter_async_context(embedded_node(settings, preload))
            yield

    app = FastAPIOffline(
        title="Credence",
        summary="What should I believe, which model fits best, and can I trust that number?",
        version=__version__,
        redoc_url=None,
        redirect_slashes=False,  # behind a proxy with TLS, the redirect would be to plain HTTP
        lifespan=lifespan,
        # `Monitor` does this job, without the user's text that a span would hold.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        exception_handlers=errors.HANDLERS,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.settings = settings
    app.state.database = settings.database
    app.state.owners = configured_owners(settings)
    app.state.bodies = Bodies(settings.max_body_bytes)
    app.state.metrics = Metrics()
    app.add_middleware(Inline, max_body_bytes=settings.max_body_bytes)
    app.add_middleware(Gate, settings=settings)
    app.add_middleware(Monitor, metrics=app.state.metrics)
    for router in ROUTERS:
        app.include_router(router)
    complete_openapi(app)
    return app


app = create_app(Settings())
