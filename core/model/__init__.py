"""Model text and a table become one `Model`."""

from core.model.build import build_model, usable_rows
from core.model.model import Model
from core.model.spec import ModelSpec

__all__ = ["Model", "ModelSpec", "build_model", "usable_rows"]
