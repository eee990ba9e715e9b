"""The optimizers that see a likelihood in scaled coordinates, with the origin as their start."""

from core.optimize.methods import differential_evolution, gradient_ascent, scipy_methods
from core.optimize.methods.task import Optimizer

SCALED_METHODS: dict[str, Optimizer] = {
    "gradient_ascent": gradient_ascent.run,
    "bfgs": scipy_methods.bfgs,
    "lbfgs": scipy_methods.lbfgs,
    "trust_region": scipy_methods.trust_region,
    "nelder_mead": scipy_methods.nelder_mead,
    "differential_evolution": differential_evolution.run,
}
