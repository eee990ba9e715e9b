"""An answer's warnings and its criteria's reasons, with each cause given once."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from app.reports.content import Caution, clipped
from app.reports.describe.wording import Json, counted, criterion_name, listed

_MOST_CAUTIONS, _LONGEST_MESSAGE = 30, 1500
_ABOUT = {"wbic_gap": ("wbic",)}  # the warnings that concern only some criteria
_ADVICE = re.compile(r" Use ([a-z_ ,]+) instead\.$")


def cautions(warnings: Iterable[Json], about: Iterable[tuple[str, Caution]] = ()) -> list[Caution]:
    """`about` pairs further ones with their subjects. Each is given once, naming them all."""
    general = dict.fromkeys(Caution(each["code"], each["message"]) for each in warnings)
    subjects: dict[Caution, dict[str, None]] = {}
    for subject, each in about:
        if each not in general:
            subjects.setdefault(each, {})[subject] = None
    named = [replace(x, message=f"{listed(names)}: {x.message}") for x, names in subjects.items()]
    return bounded([*general, *named])


def bounded(found: list[Caution]) -> list[Caution]:
    first = sorted(found, key=lambda each: each.aside)[:_MOST_CAUTIONS]
    shown = [replace(each, message=clipped(each.message, _LONGEST_MESSAGE)) for each in first]
    if rest := len(found) - len(shown):
        more = f"The JSON answer has {counted(rest, 'further warning')}."
        shown.append(Caution("more", more, shown[-1].aside))
    return shown


def of_model(answer: Json, used: Collection[str]) -> list[Caution]:
    """Its warnings, and why any criterion is unreliable. The conclusion rests on those `used`."""
    warned = dict.fromkeys((each["code"], each["message"]) for each in answer["warnings"])
    causes: dict[tuple[str, str], dict[str, str]] = {cause: {} for cause in warned}
    for key, judged in {**answer["criteria"], "rlct": answer.get("rlct")}.items():
        for reason in judged["reasons"] if judged else ():
            cause, *advice = _ADVICE.split(reason["message"])
            causes.setdefault((reason["code"], cause), {})[key] = "".join(advice)

    found = []
    for (code, cause), advised in causes.items():
        names = listed(list(map(criterion_name, advised)))
        if (code, cause) in warned:
            text = cause + f" This makes {names} unreliable." * bool(advised)
        else:
            text = cause if cause.startswith(f"{names} ") else f"For {names}: {cause}"
        about = _ABOUT.get(code, ()) if (code, cause) in warned else advised
        aside = bool(about) and set(about).isdisjoint(used)
        found.append(Caution(code, text + _advice(advised), aside))
    return found


def _advice(advised: dict[str, str]) -> str:
    """From what each criterion's reason would have used in its place."""
    names: dict[str, list[str]] = {}
    for key, instead in advised.items():
        names.setdefault(instead, []).append(criterion_name(key))
    if len(names) == 1:
        return "".join(f" Use {instead} instead." for instead in names if instead)
    return "".join(f" In place of {listed(x)}, use {other}." for other, x in names.items() if other)
