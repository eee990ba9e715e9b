"""The options of `fit`, `evaluate` and `compare`. Each bears the name of the field that it fills.

Only their spelling is checked here. What they may hold is for the service's schemas to say.
"""

from argparse import (
    SUPPRESS,
    Action,
    ArgumentParser,
    ArgumentTypeError,
    Namespace,
    RawDescriptionHelpFormatter,
)
from collections.abc import Callable
from typing import Any

_MODELS = """\
A MODEL is a formula, 'y ~ x + C(g)'; a likelihood statement, 'y ~ poisson(rate)';
or a model as the API takes it, in JSON or as @FILE. Put it in single quotes.

"""
_COMMANDS = {
    "fit": (
        "estimate a model's parameters from a file",
        """\
examples:
  credence fit cars.csv 'dist ~ speed'
  credence fit trial.xlsx 'cured ~ dose' --family bernoulli --posterior
  credence fit decay.csv 'y ~ normal(a * exp(-k * t), sigma)' --parameters a,k""",
    ),
    "evaluate": (
        "compute a model's information criteria from a file",
        """\
examples:
  credence evaluate cars.csv 'dist ~ speed' --criteria waic,loo
  credence evaluate sizes.csv 'size ~ 1' --components 2 --report sizes.html""",
    ),
    "compare": (
        "rank models of a file, and say which wins",
        """\
A model's option belongs to the last -m before it, or without one to every model.

examples:
  credence compare cars.csv 'dist ~ speed' 'dist ~ speed + speed^2'
  credence compare visits.csv -m 'n ~ age' --family poisson \\
                              -m 'n ~ age' --family negative_binomial""",
    ),
}


def add_analyses(commands: Any) -> dict[str, ArgumentParser]:
    parsers = {}
    for name, (purpose, examples) in _COMMANDS.items():
        models = "MODEL MODEL ..." if name == "compare" else "MODEL"
        parsers[name] = parser = commands.add_parser(
            name,
            help=purpose,
            usage=f"credence {name} FILE {models} [options]",
            description=f"{purpose.capitalize()}.\n\n{_MODELS}{examples}",
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,  # or a new option could break a script
        )
        parser.set_defaults(command=name, fields={}, reading={}, shared={}, own=[], posterior=False)
        parser.add_argument("file", metavar="FILE", help="CSV, Excel or Parquet; - reads stdin")
        parser.add_argument("models", nargs="*", default=[], help=SUPPRESS)
        parser.add_argument("--json", action="store_true", help="print the service's JSON answer")
        parser.add_argument("--report", metavar="FILE", help="also write a report with plots, HTML")
        parser.add_argument(
            "--request", metavar="JSON", help="any fields of the API's request, in JSON or as @FILE"
        )
        _add_model(parser.add_argument_group("the model"), name)
        _add_computation(parser.add_argument_group("the computation"), name)
        _add_reading(parser.add_argument_group("reading the file (when a message asks for one)"))
    return parsers


def _add_model(group: Any, command: str) -> None:
    meaning = "a model with options of its own, which follow" if command == "compare" else SUPPRESS
    group.add_argument("-m", "--model", action=_StartModel, metavar="MODEL", help=meaning)
    add = _adder(group, "model")
    add("name", "TEXT", "what to call it")
    add("family", "NAME", "of a formula: normal (default), bernoulli, poisson, ...")
    add("link", "NAME", "identity, log, logit, probit, cloglog or inverse")
    add("trials", "COLUMN", "of a binomial; or a number", _column_or_number)
    add("levels", "A,B", "of the response, lowest first", _names)
    add("components", "K", "a mixture of K copies of a formula", int)
    add("formulas", "NAME=TEXT", "a further predictor: 'sigma=~ dose'", _named(str))
    add("priors", "NAME=TEXT", "'x=normal(0, 1)'; repeat for more", _named(str), "--prior")
    add("parameters", "A,B", "of a statement, where no other option names them", _names)
    add("group_effects", "A,B", "a statement's parameters to integrate out", _names)
    add("start", "NAME=X", "where the search for a fit begins", _named(_number))
    add("bounds", "NAME=X,Y", "lower and upper; either may be empty", _named(_bounds))
    add("derived", "NAME=TEXT", "also report this: 'half_life=log(2) / k'", _named(str))
    add("weights", "COLUMN", "how many times each row counts")
    add("censored", "COLUMN", "1 where right-censored; or none, left and right")


def _add_computation(group: Any, command: str) -> None:
    add = _adder(group, "fields")
    if command == "fit":
        group.add_argument(
            "--posterior", action="store_true", help="sample the posterior, in place of the MLE"
        )
        add("interval", "KIND", "wald or profile")
        add("optimizer.method", "NAME", "of the optimizer (default: auto)")
        add("optimizer.restarts", "N", "further starts, to seek a higher maximum", int)
    else:
        add("criteria", "A,B", "of aic, bic, dic, waic, wbic, loo and free_energy", _names)
        add("leave_out", "COLUMN", "have WAIC and LOO predict new groups of it")
        add("sampler.precision", "X", "the largest Monte Carlo error of a criterion", _number)
    add("sampler.min_ess", "N", "the fewest effective draws (default: 1000)", _number)
    add("sampler.max_seconds", "X", "when to stop sampling (default: 60)", _number)
    add("level", "P", "of every interval (default: 0.95)", _number)
    add("seed", "N", "one seed, one answer (default: 0)", int)


def _add_reading(group: Any) -> None:
    add = _adder(group, "reading")
    add("separator", "NAME", "comma, semicolon, tab, pipe or space")
    add("decimal", "NAME", "point or comma")
    add("encoding", "NAME", "such as cp1252 or shift_jis")
    add("sheet", "NAME", "of a workbook")
    add("header_row", "LINE", "the line that names the columns, or 0 if none does", int)
    add("last_row", "LINE", "the last line of data", int)
    add("skip_rows", "LINE,LINE", "lines to leave out", _lines)
    add("pad_rows", None, "read cells absent from a line's end as missing")
    add("date_order", "ORDER", "dmy, mdy or ymd")
    add("missing", "TEXT", "a further spelling of a missing value; repeat for more", _item)
    add("text", "COLUMN", "keep it as labels; repeat for more", _item)
    add("numbers", "COLUMN", "read it as numbers, even 007; repeat for more", _item)


def flag(field: str) -> str:
    return "--" + field.rpartition(".")[2].replace("_", "-")


def _adder(group: Any, part: str) -> Callable[..., None]:
    def add(field: str, value: str | None, meaning: str, read: Any = str, name: str = "") -> None:
        group.add_argument(
            name or flag(field),
            action=_Fill,
            const=(part, field),
            nargs=None if value else 0,
            type=read,
            metavar=value,
            help=meaning,
            dest=SUPPRESS,
        )

    return add


class _StartModel(Action):
    def __call__(self, parser: Any, given: Namespace, text: Any, option: Any = None) -> None:
        given.own.append((text, {}))


class _Fill(Action):
    """Puts a value in its field. Lists and objects add up; anything else is given once."""

    def __call__(self, parser: Any, given: Namespace, value: Any, option: Any = None) -> None:
        part, path = self.const
        if part == "model":
            fields = given.own[-1][1] if given.own else given.shared
        else:
            fields = getattr(given, part)
        *parents, field = path.split(".")
        for parent in parents:
            fields = fields.setdefault(parent, {})
        if self.nargs == 0:
            fields[field] = True
        elif isinstance(value, list):
            fields.setdefault(field, []).extend(value)
        else:
            if isinstance(value, dict):
                fields, ((field, value),) = fields.setdefault(field, {}), value.items()
                option = f"{option} for {field!r}"
            if fields.setdefault(field, value) not in (value,):
                several = part == "model" and given.command == "compare"
                cure = " Put -m before each model that has its own options." if several else ""
                parser.error(f"{option} is given twice.{cure}")


def _named(read: Callable[[str], Any]) -> Callable[[str], dict[str, Any]]:
    def split(text: str) -> dict[str, Any]:
        depth = 0  # a name may hold the sign within brackets, as 'I(x==1)' does
        for position, character in enumerate(text):
            depth += (character in "([") - (character in ")]")
            if character == "=" and not depth:
                return {text[:position].strip(): read(text[position + 1 :].strip())}
        raise ArgumentTypeError(f"write a name, '=' and its value, not {text!r}")

    return split


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a number") from None


def _column_or_number(text: str) -> str | float:
    return float(text) if text.isdecimal() else text


def _bounds(text: str) -> list[float | None]:
    if text.count(",") != 1:
        raise ArgumentTypeError(f"write two ends, as in '0,1' or '0,', not {text!r}")
    return [_number(end) if end.strip() else None for end in text.split(",")]


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _lines(text: str) -> list[int]:
    if not all(map(str.isdecimal, _names(text))):
        raise ArgumentTypeError(f"write line numbers, as in '2,15', not {text!r}")
    return list(map(int, _names(text)))


def _item(text: str) -> list[str]:
    """Not split at commas, which a cell or a column's name may hold."""
    return [text]
