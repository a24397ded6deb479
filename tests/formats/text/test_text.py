import bz2
import codecs
import gzip
import io
import json
import lzma
import os
import zipfile

import pytest
from xopen import xopen

import gangsched as gs
from gangsched.formats.text import _text

LINES = ["; Jürgen\u2019s log", "", "1 2 3", "last"]
TEXT = "\n".join(LINES) + "\n"


def zstd(data):
    with xopen(file := io.BytesIO(), "wb", format="zst", threads=0) as stream:
        stream.write(data)
    return file.getvalue()


def zipped(text):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("jobs.csv", text)
    return file.getvalue()


PACKERS = {"plain": bytes, "gzip": gzip.compress, "bzip2": bz2.compress, "xz": lzma.compress, "zstd": zstd}


@pytest.fixture
def read(tmp_path):
    def numbered_lines(data):
        path = tmp_path / "file"
        path.write_bytes(data)
        return [row for b in _text.read_blocks(str(path)) for row in enumerate(b.lines, b.first)]

    return numbered_lines


@pytest.mark.parametrize("block_length", [3, 1000])
@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
@pytest.mark.parametrize(
    "data",
    [
        *(
            TEXT.encode(e)
            for e in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
        ),
        codecs.BOM_UTF16_BE + TEXT.replace("\n", "\r\n").encode("utf-16-be"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("last", "\ufefflast").encode(),
        TEXT.rstrip().encode(),
    ],
    ids=range(12),
)
def test_every_way_of_saving_gives_the_same_lines(read, monkeypatch, data, pack, block_length):
    monkeypatch.setattr(_text, "BLOCK_LENGTH", block_length)
    assert read(pack(data)) == list(enumerate(LINES, 1))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (gzip.compress(TEXT.encode())[:-9], "compressed data is cut off"),
        (gzip.compress(TEXT.encode())[:4], "compressed data is cut off"),
        (gzip.compress(TEXT.encode())[:-8] + bytes(8), "compressed data is damaged"),
        (gzip.compress(b"")[:10] + b"\xff" * 20, "compressed data is damaged"),
        (TEXT.encode("utf-16")[:-1], "text is cut off or damaged"),
        (b"one\ntwo\0", "row 2: this is binary data.*--encoding"),
        (zipped(TEXT), "application/zip, not text: unpack it"),
        (b"one\ntwo\n\x81 \xe9\n", "row 3: this is not cp1252 text: pass --encoding"),
        *(
            (pack(TEXT.encode())[:-5], "compressed data is cut off")
            for pack in (bz2.compress, lzma.compress, zstd)
        ),
        *(
            (pack(b"a")[:6] + b"\xff" * 40, "compressed data is damaged")
            for pack in (bz2.compress, lzma.compress, zstd)
        ),
        (gzip.compress(b"short\n" + b"x" * 2**21), "row 2: the line is over the limit of 1,048,576"),
    ],
    ids=range(15),
)
def test_what_is_not_text_is_refused(read, data, message):
    with pytest.raises(ValueError, match=f"file[,:] .*{message}"):
        read(data)


@pytest.mark.parametrize(("limit", "value"), [("MAX_LINES", len(LINES)), ("MAX_CHARACTERS", len(TEXT))])
def test_limits_apply_after_unpacking(read, monkeypatch, limit, value):
    monkeypatch.setattr(_text, limit, value)
    assert len(read(gzip.compress(TEXT.encode()))) == len(LINES)
    with pytest.raises(ValueError, match=f"over the limit of {value}"):
        read(gzip.compress(TEXT.encode() + b"x"))


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_neither_a_misleading_name_nor_a_pipe_matters(tmp_path, pack):
    data = pack(TEXT.encode("utf-16"))
    (path := tmp_path / "log.xz").write_bytes(data)
    reader, writer = os.pipe()
    os.write(writer, data)
    os.close(writer)
    for name in (str(path), f"/dev/fd/{reader}"):
        assert [line for block in _text.read_blocks(name) for line in block.lines] == LINES
    os.close(reader)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_be_in_the_last_row(read, encoding):
    assert read((("x" * 999 + "\n") * 9000 + "Zoë\n").encode(encoding))[-1] == (9001, "Zoë")


# For each reader: its file, how to call it, and where the name ends up.
READERS = {
    "trace": ("submit,runtime,nodes,team\n0,5,1,@\n", gs.read_trace, lambda trace: trace.team[0]),
    "cluster": ("name,gpu\n@,8\n", gs.read_cluster, lambda cluster: cluster.node(0).name),
    "faults": ("node,start,end\n@,1,2\n", gs.read_faults, lambda faults: faults.node[0]),
    "services": (
        "nodes: 4\nservices: [@]\n",
        gs.read_services,
        lambda found: gs.fanout.rank(found, "unready").services[0].name,
    ),
    "capacity": (
        "teams: {@: {share: 0.5}}\n",
        lambda path, **options: gs.capacity(10, config=path, **options),
        lambda model: list(model.coefficients)[-1].split(".")[1],
    ),
}


@pytest.mark.parametrize(("text", "reader", "name_in"), READERS.values(), ids=READERS)
def test_every_reader_takes_an_encoding_and_says_when_it_guessed(tmp_path, text, reader, name_in):
    def outcome(name, saved_as, **options):
        (path := tmp_path / "file").write_bytes(text.replace("@", name).encode(saved_as))
        result = reader(path, **options)
        return name_in(result), [note for note in result.notes if "--encoding (in Python, encoding=)" in note]

    assert outcome("Жук", "cp1251", encoding="Windows-1251") == ("Жук", [])
    assert outcome("Жук", "utf-8") == outcome("Жук", "utf-16") == ("Жук", [])
    name, (note,) = outcome("Zoë", "cp1252")
    assert name == "Zoë"
    assert "file is not Unicode, so it was read as Windows-1252" in note
    assert "looks like utf-8" in outcome("Жук", "utf-8", encoding="cp1251")[1][0]
    with pytest.raises(ValueError, match=r"row \d: this is not utf-8 text: pass --encoding"):
        outcome("Жук", "cp1251", encoding="utf-8")
    for wrong in ("klingon", "hex"):
        with pytest.raises(ValueError, match=f"encoding must name a text encoding.*{wrong}"):
            outcome("a", "ascii", encoding=wrong)


def test_an_error_in_a_file_that_is_not_unicode_names_the_option(tmp_path):
    (path := tmp_path / "file").write_bytes("submit,Срок,nodes\n0,5,1\n".encode("cp1251"))
    with pytest.raises(ValueError, match=r"no column 'Срок'.*not Unicode.*--encoding"):
        gs.read_trace(path, columns={"runtime": "Срок"})
    assert gs.read_trace(path, columns={"runtime": "Срок"}, encoding="cp1251").runtime.tolist() == [5]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_an_error_in_utf_16_without_a_mark_names_the_option(tmp_path, encoding):
    (path := tmp_path / "file").write_bytes("submit,runtime,nodes\n0,soon,1\n".encode(encoding))
    with pytest.raises(ValueError, match="pass --encoding"):
        gs.read_trace(path)
    with pytest.raises(ValueError, match=r"row 2: .*not 'soon'$"):
        gs.read_trace(path, encoding=encoding)


@pytest.mark.parametrize(
    "command",
    [
        "simulate trace --cluster cluster --faults faults --services services",
        "compare trace --cluster cluster --faults faults --workers 1",
        "place --cluster cluster --size 1",
        "fanout services --encoding json",
        "capacity --nodes 10 --config capacity",
    ],
)
def test_every_command_takes_an_encoding(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    for name, (text, _, _) in READERS.items():
        # Windows-1252 has no character for the first letter's byte.
        (tmp_path / name).write_bytes(
            text.replace("@", "Ѓорѓи").replace("nodes: 4", "nodes: 1").encode("cp1251")
        )
    status, _, error = cli(*command.split())
    assert status == 2
    assert "pass --encoding" in error
    status, output, error = cli(*command.split(), "--encoding", "cp1251", "--json")
    assert (status, "--encoding" in error) == (0, False)
    assert json.loads(output)


@pytest.mark.parametrize("text", ["[[pools]]\ncount = 4\n", "# Mine\nnodes = 4\nservices = [\n'a', 'b']\n"])
def test_toml_given_as_a_trace_is_called_toml(tmp_path, text):
    (path := tmp_path / "file").write_text(text)
    with pytest.raises(ValueError, match="this is TOML, not a trace"):
        gs.read_trace(path)
    path.write_text("site = 'east'\nsubmit,runtime,nodes\n0,5,1\n")
    assert len(gs.read_trace(path)) == 1
