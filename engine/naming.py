"""How the engine names itself, and other libraries' objects, in what it prints."""

library = "engine"
"""The prefix in `engine.float32` and `engine.Size([2])`. `python -m engine` makes it "torch"."""


def type_name(value: object) -> str:
    """The type of a wrong argument, for a message. PyTorch's classes are named like ours."""
    kind = type(value)
    foreign = next((base for base in kind.__mro__ if base.__module__.startswith("torch.")), None)
    if any((base.__module__, base.__name__) == ("torch", "Tensor") for base in kind.__mro__):
        return "a PyTorch tensor (convert it with engine.tensor(x.numpy(force=True)))"
    return f"a PyTorch {foreign.__name__}" if foreign else kind.__name__
