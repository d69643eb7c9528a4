"""The options that several commands share, and their conversion from text."""

from collections.abc import Callable, Mapping
from functools import partial
from inspect import Parameter, signature
from typing import Annotated, Any, get_args

from typer import Argument, Option

from mmcd._core.errors import InputError, check_choice


def declare_text(help_text: str, metavar: str) -> Any:
    return Annotated[str | None, Option(help=help_text, metavar=metavar)]


def declare_list(help_text: str, metavar: str = "[NAME=]VALUE") -> Any:
    return Annotated[list[str] | None, Option(help=f"{help_text} Repeatable.", metavar=metavar)]


Files = Annotated[
    list[str], Argument(metavar="FILE...", help="Files or directories. NAME=FILE names a modality.")
]
Seed = Annotated[int, Option(min=0, help="The random seed.")]
Title = Annotated[str | None, Option(help="The report's title.")]
Pdf = Annotated[bool, Option("--pdf", help="Write the figures as PDF as well as SVG.")]
Report = Annotated[bool, Option(help="Write report.html, with its figures and tables.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace previous results.")]

TABLE_METAVAR = "FILE[:COLUMN,...]"
FILE_OPTIONS = {
    "id_column": declare_list("The column of sample ids.", "[NAME=]COLUMN"),
    "delimiter": declare_list("Such as ';' or tab; by default, detected."),
    "sheet": declare_list("The workbook's sheet to read.", "[NAME=]SHEET"),
    "exact_ids": Annotated[bool | None, Option("--exact-ids", help="Join only identical ids.")],
    "decimal": declare_text("The decimal mark; by default, detected.", "MARK"),
    "encoding": declare_text("Of text files; by default, detected.", "NAME"),
}
MATRIX_OPTIONS = {
    "orientation": declare_list("One of: {reading/_orientation.py:ORIENTATIONS}."),
    "layer": declare_list("The AnnData layer to use instead of X.", "[NAME=]KEY"),
    "obsm": declare_list("The AnnData embedding to use instead of X.", "[NAME=]KEY"),
}
SURVIVAL_OPTIONS = {
    "survival": declare_text("A table of time and event.", "FILE[:TIME,EVENT]"),
    "time": declare_text("The survival table's time.", "COLUMN"),
    "event": declare_text("The survival table's event.", "COLUMN"),
    "event_value": declare_list("The value of --event that means an event.", "VALUE"),
    "endpoint": declare_text("PFS, PFI, DSS or another; by default, OS.", "NAME"),
}


def add_options[Command: Callable[..., None]](
    *groups: Mapping[str, Any],
) -> Callable[[Command], Command]:
    """Declare the options in `groups` on a command that receives them as `**options`."""

    def extend_signature(command: Command) -> Command:
        *parameters, _ = signature(command).parameters.values()
        parameters += [
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for group in groups
            for name, annotation in group.items()
        ]
        vars(command)["__signature__"] = signature(command).replace(parameters=parameters)
        return command

    return extend_signature


_BOOLEANS = dict.fromkeys(("yes", "true", "on", "1"), True)
_BOOLEANS |= dict.fromkeys(("no", "false", "off", "0"), False)
_TYPE_NAMES = {float: "a number", int: "an integer", bool: "yes or no"}
_OPTION_TYPES: dict[str, type] = {"scale": bool, "components": int, "most_variable": int}
_OPTION_TYPES |= dict.fromkeys(("weight", "max_gaps", "min_frequency"), float)


def parse_options(options: Mapping[str, Any], *groups: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options of `groups` that were given, as the library's keyword arguments."""
    values = {name: options[name] for group in groups for name in group if options[name]}
    return {
        name: _parse_by_modality(name, value) if isinstance(value, list) else value
        for name, value in values.items()
    }


def _parse_by_modality(option: str, items: list[str]) -> Any:
    """Return one value for all modalities, or a mapping from their names to values."""
    flag = f"--{option.replace('_', '-')}"
    if option in ("log", "event_value") or (option == "sheet" and "=" not in "".join(items)):
        return items if len(items) > 1 else items[0]
    values: dict[str, Any] = {}
    for item in items:
        name, _, text = item.rpartition("=")
        if name in values or (values and "" in (name, *values)):
            raise InputError(f"Give {flag} one value for all modalities, or NAME=VALUE once each.")
        text = "\t" if (option, text) == ("delimiter", r"\t") else text
        values[name] = _convert_text(text, _OPTION_TYPES.get(option, str), f"{flag} {item}")
    return values.get("", values)


def _convert_text(text: str, value_type: type, argument: str) -> Any:
    if value_type not in _TYPE_NAMES:
        return text
    try:
        return _BOOLEANS[text.lower()] if value_type is bool else value_type(text)
    except ValueError, KeyError:
        raise InputError(f"{argument}: {text!r} must be {_TYPE_NAMES[value_type]}.") from None


def bind_options(
    stage: str, name: str, functions: Mapping[str, Callable[..., Any]], items: list[str]
) -> str | Callable[..., Any]:
    """Return `name` or, given NAME=VALUE `items`, its function with those keywords bound."""
    check_choice(stage, name, functions)
    _, *parameters = signature(functions[name], eval_str=True).parameters.values()
    types = {p.name: p.annotation for p in parameters if p.name not in ("k", "rng", "communities")}
    keywords = {}
    for item in items:
        keyword, _, text = item.partition("=")
        argument = f"--{stage}-option {item}"
        if keyword not in types:
            raise InputError(
                f"{argument}: the options of {name} are: {', '.join(types) or 'none'}."
            )
        value_type = (*get_args(types[keyword]), types[keyword])[0]  # int, for `int | None`
        keywords[keyword] = _convert_text(text, value_type, argument)
    return partial(functions[name], **keywords) if keywords else name
