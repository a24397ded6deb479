import csv
import errno
import io
import os

import numpy as np
import pytest

from gangsched import _export


def test_numbers_are_exact_and_text_stays_text(monkeypatch):
    monkeypatch.setattr(_export, "ROWS_AT_A_TIME", 3)
    file = io.StringIO(newline="")
    names = np.array(["=1+1", "\t@x", 'a,"b"', "c\r=d"], np.dtypes.StringDType())
    times = np.array([-3, 0.1 + 0.2, np.nan, 1e15])
    _export.write_csv(file, {"name": names, "time": times, "id": np.array([-1, 0, 1, 2**62 + 1])})
    file.seek(0)
    assert list(csv.reader(file)) == [
        ["name", "time", "id"],
        ["'=1+1", "-3", "-1"],
        ["'\t@x", "0.30000000000000004", "0"],
        ['a,"b"', "", "1"],
        ["c\r=d", "1000000000000000", "4611686018427387905"],
    ]


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failed_write_leaves_the_old_file(tmp_path, error):
    path = tmp_path / "out"
    path.write_text("old")

    def write():
        with _export.replacing(str(path)) as file:
            file.write("half")
            file.flush()
            raise error

    with pytest.raises(type(error)):
        write()
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_link_and_the_permissions_survive(tmp_path):
    path, link = tmp_path / "out", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with _export.replacing(str(link)) as file:
        file.write("new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)


def test_a_pipe_is_written_directly(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        with _export.replacing(str(pipe)) as file:
            file.write("new")
        assert reader.read() == "new"


def test_the_file_behind_standard_output_is_not_replaced(capfd):
    with pytest.raises(ValueError, match="already receives"), _export.replacing("/dev/stdout"):
        pass
