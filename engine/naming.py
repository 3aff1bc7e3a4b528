"""How the engine names itself, and other libraries' objects, in what it prints."""

library = "engine"
"""The prefix in `engine.float32` and `engine.Size([2])`. `python -m engine` makes it "torch"."""


def _pytorch_classes(value: object) -> list[str]:
    bases = type(value).__mro__
    return [base.__name__ for base in bases if base.__module__.partition(".")[0] == "torch"]


def is_from_pytorch(value: object) -> bool:
    return bool(_pytorch_classes(value))


def type_name(value: object) -> str:
    """The type of a wrong argument, for a message. PyTorch's classes are named like ours."""
    classes = _pytorch_classes(value)
    if "Tensor" in classes:
        return "a PyTorch tensor (convert it with engine.tensor(x.numpy(force=True)))"
    return f"a PyTorch {classes[0]}" if classes else type(value).__name__
