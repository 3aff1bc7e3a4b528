"""The error that `load` raises for any file that it cannot read."""

from pickle import UnpicklingError


class LoadError(RuntimeError, UnpicklingError):
    """A file is damaged or refused. PyTorch raises either base class, so a script may catch either.

    Args:
        problem: The message without its subject, as in "is empty. Download it again."
        file: The subject.
    """

    def __init__(self, problem: str, file: str = "The file") -> None:
        super().__init__(problem)
        self.file = file
        # It may quote the file, whose characters must not control a terminal.
        self.problem = "".join(x if x.isprintable() else "?" for x in problem)

    def __str__(self) -> str:
        return f"{self.file} {self.problem}"


def limit_error(excess: str) -> LoadError:
    """The error for a file that would take far more time or memory than its size suggests."""
    return LoadError(
        f"is past a limit of the reader: {excess}. If the file is yours, save only tensors and "
        "simple containers, with long lists of numbers as tensors."
    )
