"""The tables of the performance page, by the names of their markers and in its order."""

from benchmarks.speed.sections import criteria, evaluation, fitting, posterior, scaling, throughput

SECTIONS = {
    "posterior": posterior.SECTION,
    "evaluate": evaluation.SECTION,
    "glm": fitting.GLM,
    "mixed": fitting.MIXED,
    "small": fitting.SMALL,
    "criteria": criteria.SECTION,
    "throughput": throughput.SECTION,
    "growth": scaling.GROWTH,
    "memory": scaling.MEMORY,
    "cores": scaling.CORES,
}
