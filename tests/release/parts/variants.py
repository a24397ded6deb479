"""Generated files in many encodings, separators, date formats and layouts, with and without gzip."""

import inspect
import itertools
import json
import random
from functools import partial

import gangsched as gs
from tests.release import tables
from tests.release.observe import attempt
from tests.release.parts.files import READERS, seeds

AMBIGUOUS = ("day-slashes", "day-dots", "month-slashes", "month-short")
MISTAKEN_DOCUMENTS = {
    "clusters": {
        "unknown-key.json": '{"pools": [{"name": "a", "count": 2, "gpu": 8}], "topolgy": ["rack"]}',
        "word-for-count.yaml": "pools:\n  - {name: a, count: many, gpu: 8}\n",
        "negative-count.toml": '[[pools]]\nname = "a"\ncount = -1\ngpu = 8\n',
        "cut-off.json": '{"pools": [{"name": "a", "count"',
    },
    "services": {
        "unknown-key.toml": "nodes = 9\n[services.web]\npod = 20\n",
        "word-for-pods.json": '{"nodes": 9, "services": [{"name": "a", "pods": "five"}]}',
    },
    "capacity": {"unknown-key.toml": "server = 3\n", "word-for-number.yaml": "servers: three\n"},
    "traces": {
        "empty.csv": "",
        "open-quote.csv": 'name,submit,runtime,nodes\n"a,0,5,1\nb,1,5,1\n',
        "no-profile.json": '{"jobs": [{"id": 1, "subtime": 0, "res": 2, "profile": "d"}], "profiles": {}}',
    },
}


def _styles(kind, short):
    """Each choice alone, each encoding with each kind of text, and then choices combined at random."""
    for choices in (*tables.CHOICES, tables.MISTAKES):
        if kind != "clusters" or choices not in (tables.DATES, tables.DURATIONS):
            yield from ((name,) for name in choices)
    for encoding, words in itertools.product(tables.ENCODINGS, tables.WORDS):
        if encoding != "cp1252" or words not in ("cyrillic", "japanese"):
            yield encoding, words
    yield "cp1251", "cyrillic"
    if kind != "clusters":
        yield from ((dates, "early") for dates in AMBIGUOUS)
    rng = random.Random(kind)
    for _ in range((400 if kind == "traces" else 100) // (10 if short else 1)):
        yield tuple(rng.choice(list(choices)) for choices in tables.CHOICES if rng.random() < 0.7) or (
            "bare",
        )


def _files(setting):
    """Each file's kind, name and content."""
    for kind in ("traces", "faults", "clusters"):
        for style in _styles(kind, setting.short):
            yield (
                kind,
                "+".join(style),
                tables.bytes_of(tables.text_of(tables.rows_of(kind, style), style), style),
            )
    for kind in ("traces", "faults", "clusters", "services", "capacity"):
        for path in sorted((seeds(setting) / kind).iterdir()):
            for choice in (*tables.ENCODINGS, "crlf", "cr", "gzip"):
                yield (
                    kind,
                    f"{choice}+{path.name}",
                    tables.bytes_of(path.read_text(encoding="utf-8"), [choice]),
                )
    for kind, documents in MISTAKEN_DOCUMENTS.items():
        yield from ((kind, f"mistake+{name}", text.encode()) for name, text in documents.items())
    rows = tables.rows_of("traces", ())
    text = tables.text_of(rows, ())
    yield "traces", "gzip+cut-off", tables.bytes_of(text, ["gzip"])[:-30]
    yield "traces", "gzip+twice", tables.bytes_of(text, ["gzip"]) * 2
    yield "traces", "no-last-line-end", text.rstrip().encode()
    yield "traces", "json-lines", "\n".join(map(json.dumps, _records(rows))).encode()


def _records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def _frame():
    import pandas as pd

    frame = pd.DataFrame(_records(tables.rows_of("traces", ())))
    return frame.astype({"submit_time": "datetime64[s]", "runtime": float, "gpus": int})


def prepare(setting):
    for kind, name, data in _files(setting):
        (folder := setting.inputs / "variants" / kind).mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    _frame().to_parquet(setting.inputs / "variants/traces/parquet")


def _unmarked(reader, path, encoding):
    """Its encoding can only be guessed. Told which it is, a reader that can be told must read as the release does."""
    told = {"encoding": encoding} if "encoding" in inspect.signature(reader).parameters else {}
    return {"guessed": attempt(reader, path), "told": attempt(reader, path, **told)}


def cases(setting):
    folder = setting.inputs / "variants"
    for path in sorted(folder.glob("*/*")):
        name, reader, style = str(path.relative_to(folder)), READERS[path.parent.name], path.name.split("+")
        if style[0].startswith("unmarked-"):
            yield name, partial(_unmarked, reader, path, style[0].removeprefix("unmarked-"))
        else:
            yield name, partial(attempt, reader, path)
        for dayfirst in (True, False) if "early" in style else ():
            yield f"{name}/dayfirst={dayfirst}", partial(attempt, reader, path, dayfirst=dayfirst)
    yield "in-memory/frame", lambda: attempt(gs.read_trace, _frame())
    yield "in-memory/columns", lambda: attempt(gs.read_trace, _frame().to_dict("list"))
    for dates in tables.DATES:
        records = _records(tables.rows_of("traces", [dates]))
        yield f"in-memory/records+{dates}", partial(attempt, gs.read_trace, records)
