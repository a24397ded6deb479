"""A file of settings: one mapping in TOML, YAML or JSON, told apart by content."""

from typing import Any

from gangsched.formats.text import _documents


def read_settings(name: str) -> dict[str, Any]:
    """YAML's numbers come as text. A file with only comments sets nothing."""
    text = _documents.whole_text(name)
    if not text.strip():
        raise ValueError(f"{name}: the file is empty")
    if (start := _documents.FIRST_LINE.search(text)) is None:
        return {}
    first = start[0].strip()[:1000]
    if _documents.TOML_START.match(first):
        documents = _documents.read_toml(name, text)
    elif first[0] in "{[":
        documents = _documents.read_bracketed(name, text, start.start())
    else:
        documents = _documents.read_yaml(name, text)
    if len(documents) > 1 or not all(isinstance(document, dict) for document in documents):
        raise ValueError(f"{name}: this is not one mapping in TOML, YAML or JSON; it starts {first[:60]!r}")
    return dict(*documents)
