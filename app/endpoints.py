"""The computing endpoints. A worker imports these, and none of the server's own modules."""

from app.belief import routes as belief
from app.belief.conjugate import routes as conjugate
from app.belief.elicit import routes as elicit
from app.comparison import routes as comparison
from app.criteria import routes as criteria
from app.evaluation import routes as evaluation
from app.fitting import routes as fitting
from app.posterior import routes as posterior
from app.prediction import routes as prediction
from app.probability import routes as probability
from app.studies import routes as studies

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
)
