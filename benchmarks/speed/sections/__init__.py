"""The tables of the performance page, by the names of their markers and in its order."""

from benchmarks.speed.sections import (
    criteria,
    endpoints,
    evaluation,
    fitting,
    operation,
    posterior,
    scaling,
    singular,
    throughput,
    uploads,
)

SECTIONS = {
    "posterior": posterior.SECTION,
    "evaluate": evaluation.SECTION,
    "singular": singular.SECTION,
    "glm": fitting.GLM,
    "mixed": fitting.MIXED,
    "small": fitting.SMALL,
    "criteria": criteria.SECTION,
    "throughput": throughput.SECTION,
    "growth": scaling.GROWTH,
    "memory": scaling.MEMORY,
    "cores": scaling.CORES,
    "endpoints": endpoints.SECTION,
    "uploads": uploads.SECTION,
    "operation": operation.SECTION,
}
