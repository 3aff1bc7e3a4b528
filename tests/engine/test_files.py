import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from engine.utils import files

pytestmark = pytest.mark.skipif(os.name != "posix", reason="other systems have no such locks")

_HALF_WAY = """
import sys
from pathlib import Path
from engine.utils.files import write_file
write_file(Path(sys.argv[1]), lambda file: (print("writing", flush=True), input()))
"""


def test_a_temporary_file_is_removed_once_its_writer_has_died_and_not_before(tmp_path):
    (tmp_path / "film.part").touch()
    command = [sys.executable, "-c", _HALF_WAY, str(tmp_path / "theirs")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        files.write_file(tmp_path / "ours", lambda file: file.write(b"1"))
        assert len(list(tmp_path.glob(".*.part"))) == 1
        writer.kill()
    files.write_file(tmp_path / "ours", lambda file: file.write(b"2"))
    assert {item.name for item in tmp_path.iterdir()} == {"film.part", "ours"}


def test_of_writers_that_all_found_a_file_unchanged_only_one_replaces_it(tmp_path):
    (path := tmp_path / "shared").write_bytes(b"")
    stamp, ready = files.file_stamp(path), Barrier(8)

    def attempt(number):
        try:
            files.write_files(
                {path: lambda x: (x.write(bytes([number])), ready.wait())}, {path: stamp}
            )
        except files.FileChangedError:
            return []
        return [number]

    with ThreadPoolExecutor(8) as pool:
        winners = [item for result in pool.map(attempt, range(8)) for item in result]
    assert winners == list(path.read_bytes())
    assert list(tmp_path.iterdir()) == [path]
