"""The targets and options of an export, and the names of its files."""

from dataclasses import dataclass

from playground.errors import UserError

ENGINE, TORCH, ONNX = "engine", "torch", "onnx"
TARGETS = {ENGINE: "Engine script", TORCH: "PyTorch script", ONNX: "ONNX model"}

SCRIPT_FILE, NOTEBOOK_FILE, ONNX_FILE = "model.py", "model.ipynb", "model.onnx"
WEIGHTS_FILE, DATA_FILE, DATA_INFO_FILE = "weights.safetensors", "data.npz", "data.json"
READER_FILES = {
    f"{kind.title()}Reader": f"{kind}_reader.py" for kind in ("table", "series", "text", "image")
}
"""The module that a script reads new samples with, by the name of the reader's class."""
LICENCE_FILE = "data.LICENSE.txt"


@dataclass(frozen=True)
class ExportOptions:
    """What to export. Raises `UserError` for options that do not apply to the target."""

    target: str = ENGINE
    """A key of `TARGETS`. For a script, it is also the name of the library that it imports."""
    notebook: bool = False
    distributed: bool = False
    """Whether the script can split its batches among the processes of `torchrun`."""

    def __post_init__(self) -> None:
        if self.notebook and self.target == ONNX:
            raise UserError("A notebook goes with a script, and not with an ONNX model.")
        if self.distributed and self.target != TORCH:
            raise UserError("Only the PyTorch script can be distributed. Add --to torch.")

    @property
    def main_file(self) -> str:
        return ONNX_FILE if self.target == ONNX else SCRIPT_FILE
