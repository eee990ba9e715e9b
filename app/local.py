"""The service's answers and reports with no server: for the command line, and for notebooks."""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from importlib import import_module
from typing import Any

from app.reports.content import Caution, Report
from app.reports.keeping import Exhibits, keeping
from app.validation import parse
from core.errors import InputError, suggest
from core.kernel.blas import one_blas_thread

_SCHEMAS = {
    "mle": ("app.fitting.schemas", "MleRequest"),
    "posterior": ("app.posterior.schemas", "PosteriorRequest"),
    "evaluate": ("app.evaluation.schemas", "EvaluateRequest"),
    "compare": ("app.comparison.schemas", "CompareRequest"),
}


def ask(endpoint: str, data: Any, /, **request: Any) -> "Answer":
    """What `/v1/<endpoint>` would answer. `data` is anything that `core.table.Table` takes."""
    return Question(endpoint, request).ask(data)


class Question:
    """A request less its data, checked against the service's schema."""

    def __init__(self, endpoint: str, request: dict[str, Any]) -> None:
        if endpoint not in _SCHEMAS:
            cure = suggest(endpoint, _SCHEMAS) or f" Use: {', '.join(_SCHEMAS)}."
            raise InputError("unknown_endpoint", f"'{endpoint}' cannot be asked here.{cure}")
        for field in sorted(request.keys() & {"data", "dataset"}):
            detail = f"Leave '{field}' out of the request: the data is given apart from it."
            raise InputError("conflicting_fields", detail, (field,))
        module, schema = _SCHEMAS[endpoint]
        body = json.dumps(request)
        self.endpoint, self.fields = endpoint, json.loads(body)
        self._request = parse(getattr(import_module(module), schema), body.encode())

    def ask(self, data: Any, cautions: Sequence[Caution] = (), with_plots: bool = True) -> "Answer":
        """`cautions` are about the data, and lead the report's warnings."""
        with one_blas_thread, keeping() if with_plots else nullcontext() as kept:
            response = self._request.model_copy(update={"data": data}).answer()
            exhibits = kept.exhibits() if kept else {}
        return Answer(self, response.model_dump_json(by_alias=True).encode(), exhibits, cautions)


@dataclass(frozen=True, repr=False)
class Answer:
    """A notebook shows it as its report."""

    question: Question
    json: bytes  # as the service sends it
    exhibits: Exhibits
    cautions: Sequence[Caution]

    @cached_property
    def document(self) -> dict[str, Any]:
        return json.loads(self.json)

    @cached_property
    def report(self) -> Report:
        from app.reports.describe import describe

        path, fields = f"/v1/{self.question.endpoint}", self.question.fields
        report = describe(path, fields, self.document, self.exhibits)
        return replace(report, warnings=[*self.cautions, *report.warnings])

    def page(self, command: str = "", note: str = "") -> str:
        """The report in HTML, ending with `command`, or else with the call of `ask`."""
        from app.reports.html import Reproduction, render

        endpoint, fields = self.question.endpoint, self.question.fields
        if command:
            outline = json.dumps(fields, ensure_ascii=False, indent=2)
            return render(self.report, Reproduction(command, note, outline))
        arguments = "".join(f",\n    {name}={value!r}" for name, value in fields.items())
        call = f"from app.local import ask\nask({endpoint!r}, data{arguments})"
        return render(self.report, Reproduction(call, "In Python, on the same data."))

    def __repr__(self) -> str:
        return f"<Answer: {' '.join(finding.headline for finding in self.report.findings)!r}>"

    def _repr_html_(self) -> str:
        # In a frame, the report's styles leave the notebook's alone.
        style, page = "width: 100%; height: 40rem; border: 0", escape(self.page())
        return f'<iframe sandbox title="Report" style="{style}" srcdoc="{page}"></iframe>'
