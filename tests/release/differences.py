"""The one list of the ways in which the working tree is meant to differ from the release.

An entry names cases, a path within their answers, and a test of the Change. Keep all three narrow: say what the new
value must be, not only that it may differ. Every change in a case needs an entry, so a covered one hides no other.

Where a mended fault changes decisions, all that follows changes too. Test for the fault itself, in the case's whole
answers: for a scheduler, `first_unequal(change.release["calls"], change.tree["calls"])` gives the call at which
the sides part, and `change.release["options"]` has its options. `--show CASE` prints both answers.
"""

import math

from tests.release.changes import Intended


def _is_error(value):
    return isinstance(value, str) and value.startswith("raised ValueError: ")


def _adds_a_note_on_encoding(change):
    if not (isinstance(change.old, list) and isinstance(change.new, list)):
        return False
    return [note for note in change.new if "--encoding" not in note] == change.old


def _adds_advice_on_encoding(change):
    return (
        _is_error(change.old)
        and _is_error(change.new)
        and change.new.startswith(change.old.rstrip("."))
        and "--encoding" in change.new
    )


def _asks_for_the_encoding(change):
    return _is_error(change.new) and "--encoding" in change.new


def _calls_it_toml(change):
    return _is_error(change.old) and _is_error(change.new) and "TOML" in change.new


INTENDED = [
    Intended(
        "A note names --encoding whenever a file was not Unicode.",
        case="variants/*/cp125[12]*",
        path="*notes",
        when=_adds_a_note_on_encoding,
    ),
    Intended(
        "The error for a file that was not Unicode names --encoding.",
        case="variants/*/cp125[12]*",
        path="",
        when=_adds_advice_on_encoding,
    ),
    Intended(
        "Some UTF-16 without a byte-order mark needs --encoding. With it, the result is the release's.",
        case="variants/*/unmarked-utf-16-*",
        path="guessed",
        when=_asks_for_the_encoding,
    ),
    Intended(
        "Four kinds of compression are read, so the error for a cut-off file no longer says gzip.",
        case="variants/*/gzip+cut-off",
        path="",
        when=lambda change: change.new == change.old.replace("the gzip data", "the compressed data"),
    ),
    Intended(
        "A Trace takes an infinite estimate as none.",
        case="calls/infinite-estimate",
        path="",
        when=lambda change: repr(change.new) == repr([math.nan, 5.0]),
    ),
    Intended(
        'cordon("0-3") means those nodes, unless one has that name.',
        case="calls/cordon-a-range",
        path="",
        when=lambda change: change.new == "0-3",
    ),
    Intended(
        "compare --backfill none,easy means both.",
        case="commands/compare/backfills-with-commas",
        path="listed/*",
        when=lambda change: repr(change.tree["listed"]) == repr(change.release["repeated"]),
    ),
    Intended(
        "A TOML file given as a trace is called TOML in the error.",
        case="files/*.toml/as-traces",
        path="",
        when=_calls_it_toml,
    ),
]
