"""Expression graphs: built once, differentiated exactly, and run as flat lists of NumPy calls."""

from core.algebra.calculus import derivative, substitute
from core.algebra.expression import Expr, add, constant, multiply, symbol
from core.algebra.functions import apply
from core.algebra.program import evaluate

__all__ = [
    "Expr",
    "add",
    "apply",
    "constant",
    "derivative",
    "evaluate",
    "multiply",
    "substitute",
    "symbol",
]
