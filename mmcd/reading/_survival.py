"""Find the survival columns of a clinical table, and interpret their values."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from mmcd._core.errors import InputError, format_names, format_option
from mmcd.formats import Sheet
from mmcd.formats.headings import normalise_heading

_ENDPOINTS = {
    "os": "overall surv(ival)?",
    "pfs": "progression free survival",
    "pfi": "progression free interval",
    "dfs": "disease free survival",
    "dfi": "disease free interval",
    "dss": "disease specific survival",
    "rfs": "(relapse|recurrence) free survival",
    "efs": "event free survival",
}
_UNITS = {"days": "days?", "weeks": "weeks?", "months": "months?|mos?", "years": "years?|yrs?"}
_UNIT = f"(?:in )?(?:{'|'.join(_UNITS.values())})"
_TIME = rf"(?:time(?: ?{_UNIT})?|{_UNIT})"
_CENSORING = r"(?:(?:is )?cens(?:or(?:ed|ing|ship)?)?|cnsr)(?: status| flag)?"
_STATUS = f"(?:status|event|ind|indicator|{_CENSORING})"
# Each pattern must match a whole heading, so that "years to birth" is no time.
_ANY_TIME = (
    rf"time( {_UNIT})?|days|months|duration|aval|(surv|survival)( ?{_TIME})?"
    rf"|{_TIME} (to event|survival)"
)
_VISIT = "(last )?(fu|follow ?up|contact|known alive)"
_FOLLOW_UP = rf"{_VISIT} ?({_TIME}|days to)|{_TIME} (to |of |until )?{_VISIT}"
_DEATH_TIME = rf"{_TIME} (to |until )?death|death ({_TIME}|days to)"
_VITAL_STATUS = "vital ?status|surv(ival)? (status|event)|death( event| status)?|dead|died|deceased"
_ANY_EVENT = "(event|fustat|status)|event (status|observed)"
# Under such a heading, 1 or "yes" can mean that there was no event.
_NEGATED_HEADING = re.compile(r"(?<!li)cens|cnsr|\b(alive|living|survived|survivor|event free)\b")
_FLAG_CODES = {"1": 1, "yes": 1, "y": 1, "0": 0, "no": 0, "n": 0}
_EVENT_CODES = _FLAG_CODES | {
    **dict.fromkeys(("dead", "deceased", "died", "death", "event", "uncensored"), 1),
    **dict.fromkeys(("recurred/progressed", "recurred", "progressed"), 1),
    **dict.fromkeys(("alive", "living", "censored", "diseasefree"), 0),
}
_UNKNOWN_STATUS = ("not reported", "unknown")


@lru_cache(1024)
def _to_key(heading: object) -> str:
    """Return the words of `heading`, without the GDC's table names, and endpoints abbreviated."""
    table_names = r"\b(demographic|diagnoses|patient) | (demographic|diagnoses)$"
    key = re.sub(table_names, "", normalise_heading(heading))
    for abbreviation, pattern in _ENDPOINTS.items():
        key = re.sub(pattern, abbreviation, key)
    return key


def _match_headings(headings: Iterable[str], pattern: str) -> list[str]:
    fullmatch = re.compile(pattern).fullmatch
    return [heading for heading in headings if fullmatch(_to_key(heading))]


def _find_endpoint(headings: Sequence[str], endpoint: str) -> tuple[list[str], list[str]]:
    """Return the endpoint's time and event columns. Its bare name is whichever is absent."""
    name = re.escape(_to_key(endpoint))
    times = _match_headings(headings, f"{name} ?{_TIME}|{_TIME} (to )?{name}")
    events = _match_headings(headings, f"{name} ?{_STATUS}|{_STATUS} {name}")
    bare = _match_headings(headings, name)
    return times or bare, events or (bare if times else [])


def find_outcome_columns(headings: Sequence[str]) -> list[str]:
    """Return the survival columns of every endpoint; none unless there are times and events."""
    times = _match_headings(headings, f"{_ANY_TIME}|{_FOLLOW_UP}|{_DEATH_TIME}")
    events = _match_headings(headings, f"{_VITAL_STATUS}|{_ANY_EVENT}|{_CENSORING}|{_DEATH_TIME}")
    for endpoint in _ENDPOINTS:
        endpoint_times, endpoint_events = _find_endpoint(headings, endpoint)
        times, events = times + endpoint_times, events + endpoint_events
    return [name for name in headings if name in times + events] if times and events else []


def extract_survival(
    sheet: Sheet,
    frame: pd.DataFrame,
    time: str | Sequence[str] | None,
    event: str | None,
    endpoint: str | None,
    event_value: Any,
) -> pd.DataFrame:
    """Return each sample's time and event, with `attrs` "columns" and "time_unit"."""
    frame = frame.rename(columns=str).astype(object).where(frame.notna().to_numpy(), np.nan)
    if isinstance(time, str):
        time = [time] if time in frame else [name.strip() for name in time.split(",")]
    for option, name in [*(("time", name) for name in time or ()), ("event", event)]:
        if name is not None and name not in frame:
            columns = format_names(frame, 30)
            raise InputError(f"{format_option(option, name)} is not one of its columns: {columns}")
    time_columns, event_column = _select_columns(frame, time, event, endpoint)
    times = frame[time_columns].apply(_parse_times, is_only_time=len(time_columns) == 1)
    if event_column is None:
        events = times.iloc[:, 0].notna().astype(float)
    else:
        events = _parse_events(frame[event_column], event_value, sheet.notes)
    durations = times.bfill(axis=1).iloc[:, 0]
    if len(time_columns) > 1:  # the living may have a time of death by mistake
        follow_up = times.iloc[:, 1:].bfill(axis=1).iloc[:, 0]
        durations = durations.where(events != 0, follow_up.fillna(durations))
    _check_both_groups_have_times(durations, events, time_columns)
    survival = pd.DataFrame({"time": durations, "event": events}).dropna().astype({"event": int})
    if survival.empty:
        raise InputError("no sample has both a time and an event")
    if [*time_columns, event_column] != ["time", "event"]:
        event_name = repr(event_column) if event_column else "a time of death"
        time_names = ", or else ".join(map(repr, time_columns))
        sheet.notes.append(f"{time_names} is the time, and {event_name} the event.")
    sheet.exclude("sample", frame.index.drop(survival.index), "its time or event is unknown")
    survival.attrs["columns"] = [*time_columns, *filter(None, [event_column])]
    survival.attrs["time_unit"] = _find_time_unit(frame, time_columns[0])
    return survival


def _find_time_unit(frame: pd.DataFrame, column: str) -> str | None:
    """The unit is in the heading, or in a column such as Xena's _OS_UNIT and CDISC's AVALU."""
    unit_columns = _match_headings(frame, f"{re.escape(_to_key(column))} ?u(nits?)?")
    text = " ".join([_to_key(column), *map(str, pd.unique(frame[unit_columns].to_numpy().ravel()))])
    units = [unit for unit in _UNITS if re.search(rf"(?i)\b({_UNITS[unit]})\b", text)]
    return units[0] if len(units) == 1 else None


def _check_both_groups_have_times(times: pd.Series, events: pd.Series, columns: list[str]) -> None:
    """Some tables write 0 for a time that does not apply."""
    living, dead = ((times[events == code].fillna(0) == 0).mean() for code in (0, 1))
    if living > 0.5 > dead:
        raise InputError(
            f"the living have no {columns[-1]!r}, and the dead alone would give a false curve. Add "
            "their time to the last follow-up, and name both: "
            f"{format_option('time', f'{columns[0]},FOLLOW_UP')}"
        )
    if dead > 0.5 > living:
        raise InputError(
            f"the dead have no {columns[0]!r}, and the living alone would give a false curve. Add "
            f"their time to death, and name both: {format_option('time', f'DEATH,{columns[-1]}')}"
        )


def _select_columns(
    frame: pd.DataFrame, time: Sequence[str] | None, event: str | None, endpoint: str | None
) -> tuple[list[str], str | None]:
    """Return the time columns, of which a sample takes the first that it has, and the event's."""
    headings = list(frame.columns[frame.notna().any()])
    endpoints = {name: _find_endpoint(headings, name) for name in _ENDPOINTS}
    available = [name for name, columns in endpoints.items() if all(columns)]
    # A column that the user names implies the endpoint of the other.
    named = {*(time or ()), event}
    implied = (name for name in available if named & {*endpoints[name][0], *endpoints[name][1]})
    endpoint = endpoint or next(implied, "os")
    times, events = _find_endpoint(headings, endpoint)
    death_and_follow_up: list[str] = []
    if _to_key(endpoint) == "os":
        deaths, visits = _match_headings(frame, _DEATH_TIME), _match_headings(headings, _FOLLOW_UP)
        times = times or _match_headings(headings, _ANY_TIME) or ([] if deaths else visits)
        for pattern in "event", f"{_VITAL_STATUS}|{_ANY_EVENT}", _CENSORING:
            events = events or _match_headings(headings, pattern)
        if deaths and not times:
            unit = _find_time_unit(frame, deaths[0])
            visits = [name for name in visits if not unit or unit == _find_time_unit(frame, name)]
            visits.sort(key=lambda name: "follow" not in _to_key(name))
            death_and_follow_up = [deaths[0], *visits]
            events = _match_headings(headings, _VITAL_STATUS) or events
    time_columns = list(time or death_and_follow_up)
    time_columns = time_columns or [_select_one("time", times, frame, available)]
    # A time of death is itself the event, if another column has the time of the living.
    if event is None and (events or not (death_and_follow_up or len(time_columns) > 1)):
        event = _select_one("event", events, frame, available)
    return time_columns, event


def _select_one(role: str, columns: list[str], frame: pd.DataFrame, endpoints: list[str]) -> str:
    """Columns that agree, as days and months do, count as one."""
    columns = [*columns, *(f"{name} (2)" for name in columns if f"{name} (2)" in frame)]
    if role == "time":
        agree = frame[columns].apply(pd.to_numeric, errors="coerce").corr().to_numpy() > 0.9999
    else:
        agree = frame[columns].apply(_decode_statuses).nunique(axis=1).to_numpy() <= 1
    if len(columns) == 1 or (columns and agree.all()):
        return columns[0]
    problem = f"{format_names(columns)} could each be" if columns else "no column is clearly"
    choices = format_names(map(str.upper, endpoints), 8)
    alternative = f", or choose {format_option('endpoint')} from {choices}" if endpoints else ""
    raise InputError(
        f"{problem} the survival {role}. Name it with {format_option(role)}{alternative}. The "
        f"columns are {format_names(frame, 30)}"
    )


def _parse_times(column: pd.Series, is_only_time: bool) -> pd.Series:
    """Infinity is unknown, as R's max() of no values. So is a GDC date before the diagnosis."""
    times = pd.to_numeric(column, errors="coerce").astype(float)
    is_invalid = column.notna() & times.isna() & ~_normalise_statuses(column).isna()
    is_invalid |= is_only_time & (times < 0) & np.isfinite(times)
    if is_invalid.any():
        sample, value = next(iter(column[is_invalid].items()))
        raise InputError(f"{column.name!r} must be zero or more, but sample {sample!r} has {value}")
    return times.where(times.between(0, np.inf, "left"))


def _normalise_statuses(column: pd.Series) -> pd.Series:
    """Return the statuses as lower-case text, NaN if unknown. cBioPortal's "1:DECEASED" is "1"."""
    text = column.dropna().astype(str).str.normalize("NFKC").str.lower()
    text = text.str.replace(r":.*|\.0?$", "", regex=True).replace({"true": "1", "false": "0"})
    return text[~text.isin(_UNKNOWN_STATUS)].reindex(column.index)


def _decode_statuses(column: pd.Series) -> pd.Series:
    """R's survival package codes a censored time as 1 and an event as 2."""
    text = _normalise_statuses(column)
    return text.map({"1": 0, "2": 1} if "2" in set(text.dropna()) <= {"1", "2"} else _EVENT_CODES)


def _parse_events(column: pd.Series, event_value: Any, notes: list[str]) -> pd.Series:
    text, name = _normalise_statuses(column), column.name
    statuses = sorted(text.dropna().unique())
    if event_value is not None:
        values = _normalise_statuses(pd.Series(np.atleast_1d(event_value), dtype=object))
        if not values.isin(statuses).all():
            option = format_option("event_value", event_value)
            raise InputError(f"{option} is not in {name!r}, which has {format_names(statuses, 8)}")
        notes.append(f"{format_names(values)} in {name!r} is an event; other values are censored.")
        return text.isin(values).astype(float).where(text.notna())
    if _to_key(name) == "cnsr" and all(map(str.isdigit, statuses)):
        notes.append(f"{name!r} is 0 for an event and positive for a censored time, as in CDISC.")
        return (text == "0").astype(float).where(text.notna())
    if _NEGATED_HEADING.search(_to_key(name)) and (_FLAG_CODES.keys() | {"2"}) & {*statuses}:
        example = next((status for status in statuses if _FLAG_CODES.get(status) == 0), statuses[0])
        option = format_option("event_value", int(example) if example.isdigit() else example)
        raise InputError(
            f"under the heading {name!r}, 1 or yes usually means censored, and not an event. Say "
            f"which of {format_names(statuses)} is the event, such as {option}"
        )
    events = _decode_statuses(column)
    if (events.isna() & text.notna()).any():
        raise InputError(
            f"{name!r} must be 1 for an event or 0 for a censored time, but it has "
            f"{format_names(statuses, 8)}. Name the event with {format_option('event_value')}"
        )
    if "2" in statuses:
        notes.append(f"{name!r} is 1 for a censored time and 2 for an event, as in R.")
    return events
