"""Writes the same small tables in the many ways that people save them. A style is a set of named choices."""

import codecs
import csv
import gzip
import io
import random
import unicodedata
from datetime import UTC, datetime, timedelta

ROWS = 24


def _format(pattern):
    return lambda time: time.strftime(pattern)


def _encode(encoding, mark=b""):
    return lambda text: mark + text.encode(encoding)


ENCODINGS = {
    "utf8": _encode("utf-8"),
    "utf8-marked": _encode("utf-8-sig"),
    "utf8-decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "utf16le": _encode("utf-16-le", codecs.BOM_UTF16_LE),
    "utf16be": _encode("utf-16-be", codecs.BOM_UTF16_BE),
    "utf32le": _encode("utf-32-le", codecs.BOM_UTF32_LE),
    "utf32be": _encode("utf-32-be", codecs.BOM_UTF32_BE),
    "unmarked-utf-16-le": _encode("utf-16-le"),
    "unmarked-utf-16-be": _encode("utf-16-be"),
    "cp1252": _encode("cp1252"),
}
DATES = {
    "iso": _format("%Y-%m-%dT%H:%M:%S"),
    "iso-space": _format("%Y-%m-%d %H:%M:%S"),
    "iso-minutes": _format("%Y-%m-%d %H:%M"),
    "iso-day": _format("%Y-%m-%d"),
    "iso-z": _format("%Y-%m-%dT%H:%M:%SZ"),
    "iso-fraction": _format("%Y-%m-%dT%H:%M:%S.250"),
    "iso-offset": _format("%Y-%m-%dT%H:%M:%S+05:30"),
    "iso-summer-time": lambda time: f"{time:%Y-%m-%dT%H:%M:%S}+0{1 + (time.day > 20)}:00",
    "iso-bare-offset": _format("%Y-%m-%d %H:%M:%S -0800"),
    "zone-utc": _format("%Y-%m-%d %H:%M:%S UTC"),
    "zone-names": lambda time: f"{time:%Y-%m-%d %H:%M:%S} {'PDT' if time.day > 20 else 'PST'}",
    "year-slashes": _format("%Y/%m/%d %H:%M:%S"),
    "day-slashes": _format("%d/%m/%Y %H:%M"),
    "day-dots": _format("%d.%m.%Y %H:%M:%S"),
    "day-dashes": _format("%d-%m-%Y %H:%M:%S"),
    "month-slashes": _format("%m/%d/%Y %H:%M:%S"),
    "month-short": lambda time: f"{time.month}/{time.day}/{time:%y} {int(f'{time:%I}')}:{time:%M %p}",
    "month-name": _format("%b %d, %Y %I:%M %p"),
    "month-in-full": _format("%d %B %Y %H:%M"),
    "month-dashes": _format("%d-%b-%Y %H:%M:%S"),
    "ctime": lambda time: time.ctime(),
    "mail": _format("%a, %d %b %Y %H:%M:%S +0000"),
    "day-number": _format("%Y%m%d"),
    "epoch": lambda time: f"{time.timestamp():.0f}",
    "epoch-ms": lambda time: f"{time.timestamp() * 1000:.0f}",
}
DURATIONS = {
    "seconds": str,
    "decimal-point": lambda seconds: f"{seconds}.5",
    "decimal-comma": lambda seconds: f"{seconds},5",
    "thousands": lambda seconds: f"{seconds:,}.25",
    "clock": lambda seconds: f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}",
    "slurm": lambda seconds: f"{seconds // 86400}-{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:00",
    "timedelta": lambda seconds: str(timedelta(seconds=seconds)),
    "units": lambda seconds: f"{seconds // 3600}h{seconds // 60 % 60}m",
    "period": lambda seconds: f"PT{seconds // 60}M",
}
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "aligned": None}
LINE_ENDS = {"lf": "\n", "crlf": "\r\n", "cr": "\r"}
PACKINGS = {"unpacked": bytes, "gzip": lambda data: gzip.compress(data, mtime=0)}


def _with_cell(row, column, cell):
    def change(rows):
        rows[row][column] = cell
        return rows

    return change


# Habits of spreadsheets and of people, and then mistakes.
LAYOUTS = {
    "bare": lambda rows: rows,
    "title": lambda rows: [["Report for March"], [], *rows],
    "empty-rows": lambda rows: [*rows[:5], [], [""] * len(rows[0]), *rows[5:], []],
    "total": lambda rows: [*rows, ["Total", *[""] * (len(rows[0]) - 2), "99"]],
    "repeated-header": lambda rows: [*rows[:9], rows[0], *rows[9:]],
    "capitals": lambda rows: [[name.upper().replace("_", " ") for name in rows[0]], *rows[1:]],
    "padded": lambda rows: [[f" {cell} " for cell in row] for row in rows],
    "trailing-separator": lambda rows: [[*row, ""] for row in rows],
    "quotes": _with_cell(3, 0, 'a "b", c; d'),
    "line-in-a-cell": _with_cell(3, 0, "a\nb"),
    "missing": _with_cell(4, 2, "N/A"),
    "empty-cell": _with_cell(4, 1, ""),
}
MISTAKES = {
    "short-row": lambda rows: [*rows[:7], rows[7][:2], *rows[8:]],
    "long-row": lambda rows: [*rows[:7], [*rows[7], "more", "cells"], *rows[8:]],
    "word-in-column-1": _with_cell(6, 1, "soon"),
    "word-in-column-2": _with_cell(6, 2, "long"),
    "negative": _with_cell(6, 2, "-5"),
    "no-such-day": _with_cell(6, 1, "2024-02-30T10:00:00"),
    "another-date-format": _with_cell(6, 1, "25/03/2024 10:00"),
    "header-only": lambda rows: rows[:1],
    "no-header": lambda rows: rows[1:],
    "column-twice": lambda rows: [[*row, row[2]] for row in rows],
}
# The first of each is the default. No name is in two of them.
CHOICES = (ENCODINGS, DATES, DURATIONS, SEPARATORS, LINE_ENDS, PACKINGS, LAYOUTS)
WORDS = {
    "western": ("vision", "équipe", "Müller", "señal", "cœur"),
    "ascii": ("vision", "speech"),
    "one-accent": ("café", *["vision"] * ROWS),
    "cyrillic": ("зрение", "речь", "языки"),
    "japanese": ("画像", "音声"),
}


def _chosen(choices, style):
    return choices[next((name for name in style if name in choices), next(iter(choices)))]


def rows_of(kind, style):
    """A table of "traces", "faults" or "clusters". With "early" in the style, no day is after the 12th."""
    rng, words = random.Random(kind), _chosen(WORDS, style)
    date, duration = _chosen(DATES, style), _chosen(DURATIONS, style)
    step = timedelta(hours=7 if "early" in style else 27, minutes=13, seconds=7)
    tables = {
        "traces": [["name", "submit_time", "runtime", "gpus", "team"]],
        "faults": [["node", "start", "duration", "reason"]],
        "clusters": [["name", "gpus", "cpu", "memory_gib", "rack"]],
    }
    for row in range(ROWS):
        time = date(datetime(2024, 3, 1, 9, tzinfo=UTC) + row * step)
        length, word = duration(rng.randrange(60, 200_000)), words[row % len(words)]
        tables["traces"].append([f"job-{row}", time, length, str(rng.choice((1, 2, 8, 16))), word])
        tables["faults"].append([f"n{row % 6}", time, length, word])
        tables["clusters"].append([f"gpu{row:02}", "8", "96", "512", word])
    return _chosen(LAYOUTS | MISTAKES, style)(tables[kind])


def text_of(rows, style):
    if (separator := _chosen(SEPARATORS, style)) is None:
        return "".join("".join(f"{cell:<34}" for cell in row).rstrip() + "\n" for row in rows)
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()


def bytes_of(text, style):
    encode = _encode("cp1251") if "cp1251" in style else _chosen(ENCODINGS, style)
    return _chosen(PACKINGS, style)(encode(text.replace("\n", _chosen(LINE_ENDS, style))))
