"""The derivatives of a row's log density that Laplace's method needs, as expressions."""

from functools import cached_property

from core.algebra import Expr, add, apply, derivative, substitute, symbol
from core.algebra.expression import ZERO, nodes, remembered
from core.algebra.functions import JUMPS

Outputs = tuple[Expr, ...]


class Calculus:
    """The derivatives of a row's log density f by the effects that it `reads`."""

    def __init__(self, expression: Expr, reads: tuple[str, ...], fixed: tuple[str, ...]) -> None:
        self.expression, self.reads, self.fixed = expression, reads, fixed
        self.firsts = tuple(derivative(expression, name) for name in reads)
        self.seconds = {
            (a, b): second
            for i, (a, first) in enumerate(zip(reads, self.firsts, strict=True))
            for b in reads[i:]
            if (second := derivative(first, b)) != ZERO
        }
        self.value = (expression,)
        self.newton = (expression, *self.firsts, *(-second for second in self.seconds.values()))
        jumps = any(
            node.op in JUMPS and node.symbols.intersection(reads)
            for node in nodes([expression, *self.firsts])
        )
        self.quadratic = not jumps and not any(
            second.symbols.intersection(reads) for second in self.seconds.values()
        )

    @cached_property
    def newton_at_zero(self) -> Outputs:
        zeros = {symbol(name): ZERO for name in self.reads}
        return tuple(substitute(output, zeros) for output in self.newton)

    @cached_property
    def whole_gradient(self) -> Outputs:
        return (
            self.expression,
            *self.firsts,
            *(derivative(self.expression, name) for name in self.fixed),
        )

    @cached_property
    def magnitude(self) -> Outputs:
        """The summed sizes of the terms, to which the rounding error of f is proportional."""
        return (add(*(apply("abs", term) for term in self.expression.terms)),)

    @cached_property
    def _half_trace(self) -> Expr:
        """½ tr(Σ f″), whose change is that of −½ log det H if Σ = H⁻¹ is held still."""
        return add(
            *(
                (0.5 if a == b else 1.0) * symbol(f"cov_{a}_{b}") * second
                for (a, b), second in self.seconds.items()
            )
        )

    @cached_property
    def skew(self) -> Outputs:
        return tuple(derivative(self._half_trace, name) for name in self.reads)

    @cached_property
    def scores(self) -> Outputs:
        """The marginal's derivatives by the fixed inputs."""
        return tuple(derivative(self._marginal, name) for name in self.fixed)

    @cached_property
    def exact_scores(self) -> Outputs:
        return tuple(derivative(self.expression + self._half_trace, name) for name in self.fixed)

    @cached_property
    def scores_by_reads(self) -> Outputs:
        """For effects that themselves depend on the fixed parameters."""
        return tuple(derivative(self._marginal, name) for name in self.reads)

    @cached_property
    def pulls(self) -> Outputs:
        """The derivatives by the fixed inputs of `pull` × f plus each `lean` × its f′."""
        total = symbol("pull") * self.expression + self._along("lean")
        return tuple(derivative(total, name) for name in self.fixed)

    @cached_property
    def _marginal(self) -> Expr:
        """What changes as the marginal does. The `shift` is H⁻¹ times the skew, through which the
        mode's own movement changes the determinant."""
        return self.expression + self._half_trace + self._along("shift")

    def _along(self, vector: str) -> Expr:
        pairs = zip(self.reads, self.firsts, strict=True)
        return add(*(symbol(f"{vector}_{name}") * first for name, first in pairs))


calculus_of = remembered(256)(Calculus)
