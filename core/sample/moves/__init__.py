"""Moves for emcee that update all walkers in one batch.

Each is fitted in warm-up and then frozen, and none looks at another walker. So, unlike under
emcee's own moves, the walkers are independent Markov chains.
"""

from core.sample.moves.antithetic import AntitheticMove
from core.sample.moves.differential import DifferentialMove
from core.sample.moves.hamiltonian import HamiltonianMove
from core.sample.moves.independence import IndependenceMove
from core.sample.moves.metropolis import MetropolisMove
from core.sample.moves.ridge import ChartMove, RidgeMove
from core.sample.moves.spare import SpareMove

__all__ = [
    "AntitheticMove",
    "ChartMove",
    "DifferentialMove",
    "HamiltonianMove",
    "IndependenceMove",
    "MetropolisMove",
    "RidgeMove",
    "SpareMove",
]
