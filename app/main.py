"""Assembles the application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from app import __version__, errors, health
from app.belief import routes as belief
from app.belief.conjugate import routes as conjugate
from app.belief.elicit import routes as elicit
from app.comparison import routes as comparison
from app.criteria import routes as criteria
from app.distributions import routes as distributions
from app.evaluation import routes as evaluation
from app.fitting import routes as fitting
from app.posterior import routes as posterior
from app.prediction import routes as prediction
from app.probability import routes as probability
from app.settings import Settings
from app.studies import routes as studies
from app.workers import Workers

ROUTERS = (
    belief.router,
    conjugate.router,
    elicit.router,
    probability.router,
    fitting.router,
    posterior.router,
    prediction.router,
    evaluation.router,
    comparison.router,
    criteria.router,
    studies.router,
    distributions.router,
    health.router,
)


def create_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with Workers(settings, preload=__name__) as app.state.workers:
            yield

    app = FastAPIOffline(
        title="Credence",
        summary="What should I believe, which model fits best, and can I trust that number?",
        version=__version__,
        redoc_url=None,
        lifespan=lifespan,
        exception_handlers=errors.HANDLERS,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.settings = settings
    for router in ROUTERS:
        app.include_router(router)
    errors.declare_problems(app)
    return app


app = create_app(Settings())
