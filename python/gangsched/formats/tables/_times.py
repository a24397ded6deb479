"""Reads a table's dates and durations as seconds. A missing one is NaN."""

import re

import numpy as np

from gangsched.formats.tables import _dates
from gangsched.formats.tables._cells import MISSING, Layout, Numbers, as_number, layouts
from gangsched.formats.tables._column import TEXT, Column
from gangsched.formats.tables._table import Table, counted

UNITS = {
    name: seconds
    for names, seconds in {
        "ns nanos nanoseconds": 1e-9,
        "us micros microseconds": 1e-6,
        "ms msec millis milliseconds": 1e-3,
        "s sec secs second seconds": 1.0,
        "m min mins minute minutes": 60.0,
        "h hr hrs hour hours": 3600.0,
        "d day days": 86400.0,
        "w week weeks": 604800.0,
    }.items()
    for name in names.split()
}
_UNLIMITED = ("unlimited", "infinite", "infinity", "inf", "partition_limit", "invalid")
_CLOCK = re.compile(r"(?:(0+)(?:-|:(?=0+:0+:)| ?(?:days?|d),? ?))?(0+)(?::(00?))?(?::(00?))?(?:[.,](0+))?")
_PART = re.compile(r"(0+)(?:[.,](0+))? ?([a-z]+?)(?:t|,? ?)(?=0|$)")

_THREE_NUMBERS = re.compile(r"0[-/. ]+00?[-/. ]+00")
_SETTLE = "pass --dayfirst or --monthfirst (in Python, dayfirst=True or False)"


def _scaled(values: Numbers, unit: float) -> Numbers:
    """Division by a whole number is exact where multiplying by its inverse is not."""
    with np.errstate(over="ignore"):
        return values * unit if unit >= 1 else values / round(1 / unit)


def _spelled(layout: Layout, unit: float) -> Numbers | None:
    """1-02:03:04, 2:03:04, 1 day, 2:03:04, 1h30m or PT90M."""
    if match := _CLOCK.fullmatch(layout.form):
        parts = [group for group in (2, 3, 4) if match[group]]
        first = 3600 if match[1] or len(parts) == 3 or unit == 3600 else 60
        total = layout.digits(match.span(1)) * 86400
        for place, group in enumerate(parts):
            fraction = match.span(5) if group == parts[-1] else (0, 0)
            total += layout.decimal(match.span(group), fraction) * (first // 60**place)
        return total
    position, total = len(layout.form) - len(layout.form.lstrip("pt")), np.zeros(len(layout.rows))
    while (match := _PART.match(layout.form, position)) and match[3] in UNITS:
        total += _scaled(layout.decimal(match.span(1), match.span(2)), UNITS[match[3]])
        position = match.end()
    return total if position == len(layout.form) and "0" in layout.form else None


def durations(table: Table, column: str, *, unit: float | None = None) -> Numbers:
    """`unit` is the seconds in one of a plain number. "UNLIMITED" and the like are missing."""
    cells, unit = table.columns[column], unit or 1
    if cells.dtype.kind in "iuf":
        return _scaled(np.where(np.isinf(cells), np.nan, cells).astype(np.float64), unit)
    if cells.dtype.kind == "m":
        return np.asarray(cells / np.timedelta64(1, "s"))
    values, short = np.full(len(cells), np.nan), 0
    for layout in layouts(table.text(column)):
        if (found := as_number(table, column, layout)) is not None:
            values[layout.rows] = _scaled(found, unit)
        elif (found := _spelled(layout, unit)) is not None:
            values[layout.rows] = found
            short += len(found) * (unit not in (60, 3600) and bool(re.fullmatch("0+:00", layout.form)))
        elif layout.form not in _UNLIMITED:
            raise table.bad_cell(
                column, layout.rows[0], "a duration such as 90, 1:30:00, 2-12:00:00 or 1h30m"
            )
    reason = (
        f"{table.headers[column]!r} has one colon; give that column the unit h if it is hours and minutes"
    )
    table.notes += counted(short, "read as minutes and seconds", reason)
    return values


def _date(layout: Layout) -> _dates.Format | None:
    found = _dates.format_of(layout.form)
    return found if found and found.has_day else None


def _day_comes_first(table: Table, mark: str) -> bool:
    """As any date in the table shows. Dates with points have the day first wherever they are written."""
    shown: dict[bool, int] = {}
    doubtful = None
    for cells in table.columns.values():
        for other in layouts(cells) if cells.dtype == TEXT else ():
            if _THREE_NUMBERS.search(other.form) and (date := _date(other)) and date.either_order:
                one, two = map(other.digits, sorted([date.spans["day"], date.spans["month"]]))
                for dayfirst, over in ((True, one > 12), (False, two > 12)):
                    if over.any():
                        shown.setdefault(dayfirst, other.rows[over.argmax()])
                if doubtful is None and (one != two).any():
                    doubtful = other.rows[(one != two).argmax()], cells
    if len(shown) == 2:
        raise table.bad(
            shown[True], f"the day comes first here, but the month does in row {table.rows[shown[False]]}"
        )
    if shown or doubtful is None or mark == ".":
        return next(iter(shown), True)
    row, cells = doubtful
    raise table.bad(
        row, f"the date {cells[row].strip()!r} is ambiguous, as day or month may come first: {_SETTLE}"
    )


def _from_numbers(table: Table, column: str, values: Numbers, unit: float | None) -> Numbers:
    """With no unit given, numbers too large to be seconds since 1970 are a finer unit."""
    known = values[values > 0]
    if unit is not None or not len(known):
        return _scaled(values, unit or 1)
    low, high, header = known.min(), known.max(), table.headers[column]
    for name, least in (("milliseconds", 1e11), ("microseconds", 1e14), ("nanoseconds", 1e17)):
        if least <= low and high < least * 100:
            table.notes.append(f"{header!r} was read as {name} since 1970.")
            return _scaled(values, UNITS[name])
    if 1e9 < low < 1e10 and high > 1e12:
        table.require(column, ~(values > 1e12), "in seconds since 1970, like the others in its column")
    if low > 36_000 and high < 55_000 and (known % 1).any():
        doubt = (
            f"{header!r} may hold seconds or a spreadsheet's day numbers: give its unit,"
            f" as in --column submit={column}:d or :s (for a fault log, --fault-unit)"
        )
        if (np.round(known, 3) != known).any():
            raise ValueError(f"{table.name}: {doubt}")
        table.notes.append(f"{doubt}. It was read as seconds.")
    return values


def _are_packed_dates(cells: Column) -> bool:
    """20240131 or 20240131235959."""
    if cells.dtype.kind not in "iu" or not len(cells):
        return False
    if cells.min() > 1970e4 and cells.max() < 2100e4:
        return bool((np.isin(cells // 100 % 100, range(1, 13)) & np.isin(cells % 100, range(1, 32))).all())
    return bool(cells.min() > 1970e10 and cells.max() < 2100e10)


def _holds(table: Table, column: str | None, part: str) -> bool:
    """Whether a column has only days, or only times of day."""
    if column is None or (cells := table.columns[column]).dtype.kind not in "TM":
        return False

    def fits(layout: Layout) -> bool:
        if part == "clock":
            return ":" in layout.form[1:3] and bool(_dates.format_of(layout.form))
        return bool((date := _date(layout)) and "hour" not in date.spans)

    if not all(map(fits, layouts(cells[:1].astype(TEXT)))):
        return False
    return {fits(layout) for layout in layouts(table.text(column))} == {True}


def _whole_dates(table: Table, column: str) -> Column:
    """The column's cells, joined to another's where the day and the time of day have one each."""
    stem = re.sub("(?:date|time)$", "", column).rstrip("_")
    day = table.find(f"{stem}_date", f"{stem}date", f"date_{stem}", "date")
    clock = table.find(f"{stem}_time", f"{stem}time") if column == day else column
    if day is None or clock is None or not (_holds(table, clock, "clock") and _holds(table, day, "day")):
        return table.columns[column]
    days, clocks = table.text(day), table.text(clock)
    joined = np.full(len(table), "", TEXT)
    both = np.strings.find(clocks, ":") > 0
    both &= ~np.isin(np.strings.lower(days), list(MISSING))
    joined[both] = days[both] + " " + clocks[both]
    return joined


def instants(
    table: Table, column: str, *, dayfirst: bool | None = None, unit: float | None = None
) -> Numbers:
    """Dates become seconds since 1970, in UTC if they name no zone. Numbers keep their own origin."""
    cells = _whole_dates(table, column)
    if cells.dtype.kind == "M":
        whole = cells.astype("M8[s]")
        second = np.timedelta64(1, "s")
        return np.asarray((whole - np.datetime64(0, "s")) / second + (cells - whole) / second)
    if cells.dtype.kind == "m":
        return durations(table, column)
    if not unit and _are_packed_dates(cells):
        if cells[0] < 2100e4:
            table.notes.append(f"{table.headers[column]!r} was read as dates, such as 20240131.")
            cells = cells.astype(np.int64) * 10**6
        cells = cells.astype(TEXT)
    if cells.dtype != TEXT:
        return _from_numbers(table, column, cells.astype(np.float64), unit)
    values, plain = np.full(len(cells), np.nan), np.zeros(len(cells), bool)
    dated = False
    for layout in layouts(cells):
        found = as_number(table, column, layout)
        if found is not None and (unit or layout.form != "0" * 14 or not 1970e10 < found[0] < 2100e10):
            values[layout.rows], plain[layout.rows] = found, True
        elif date := _date(layout):
            if dayfirst is None and date.either_order:
                dayfirst = _day_comes_first(table, layout.form[date.spans["month"][1]])
            values[layout.rows] = found = _dates.seconds(layout, date, dayfirst)
            dated = True
            if np.isnan(found).any():
                order = f" with the {'day' if dayfirst else 'month'} first" * date.either_order
                raise table.bad_cell(
                    column, layout.rows[np.isnan(found).argmax()], f"a date that exists{order}"
                )
        elif (found := _spelled(layout, unit or 3600)) is not None and ":" in layout.form:
            values[layout.rows] = found  # 09:30 is a time of day.
        elif (found := _spelled(layout, unit or 1)) is not None:
            values[layout.rows] = found
        else:
            raise table.bad_cell(column, layout.rows[0], "a number or a date such as 2024-01-31 23:59:00")
    values[plain] = _from_numbers(table, column, values[plain], unit)
    if dated:
        values[plain & (values <= 0)] = np.nan  # Logs write 0 or -1 for "never".
        table.require(column, ~(plain & (values < 1e8)), "a date, like the others in its column")
    return values
