"""Running the file that holds a model."""

import numpy as np
import pytest

from playground.interop.importing.sources import load_model
from playground.interop.importing.user_code import describe_error


@pytest.mark.parametrize("package", ["", "nets_without_init"])
def test_a_folder_without_an_init_file_is_a_package(tmp_path, monkeypatch, package):
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")  # To restore the path afterwards.
    monkeypatch.setattr("sys.argv", [])
    (folder := tmp_path / (package or "relative_nets")).mkdir()
    (folder / "parts.py").write_text("from torch import nn\nhead = nn.Linear(8, 5)")
    (folder / "net.py").write_text(f"from {package}.parts import head")
    assert load_model(str(folder / "net.py"), "head").out_features == 5


def test_an_error_within_a_package_is_given_the_users_line(tmp_path):
    with pytest.raises(FileNotFoundError) as error:
        np.load(tmp_path / "missing.npy")
    assert describe_error(error.value).startswith(f"{__file__}, line ")
