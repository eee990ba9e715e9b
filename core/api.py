"""What a notebook needs of `core`, in one place. docs/python.md shows it at work."""

from core.compare import compare
from core.errors import InputError
from core.evaluate import evaluate
from core.mle import OptimizerOptions, fit_mle
from core.model import ModelSpec, build_model
from core.posterior import sample_posterior
from core.predict import predict
from core.progress import reporting
from core.sample import SamplerOptions
from core.table import Table

__all__ = [
    "InputError",
    "ModelSpec",
    "OptimizerOptions",
    "SamplerOptions",
    "Table",
    "build_model",
    "compare",
    "evaluate",
    "fit_mle",
    "predict",
    "reporting",
    "sample_posterior",
]
