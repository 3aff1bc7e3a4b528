"""The engine's docstrings are its reference manual, so every public name needs one."""

import importlib
import inspect
import pkgutil
import re

import pytest

import engine


def public_functions_and_classes():
    names = ["engine", *(info.name for info in pkgutil.walk_packages(engine.__path__, "engine."))]
    for module in map(importlib.import_module, names):
        for name in getattr(module, "__all__", ()):
            value = getattr(module, name)
            if inspect.isclass(value) or inspect.isroutine(value):
                yield f"{module.__name__}.{name}", value


PUBLIC = dict(public_functions_and_classes())
CLASSES = {name: value for name, value in PUBLIC.items() if inspect.isclass(value)}
CONFIGURABLE = (engine.nn.Module, engine.optim.Optimizer, engine.optim.lr_scheduler.LRScheduler)


def test_every_public_function_and_class_has_a_docstring_of_its_own():
    assert {"engine.sum", "engine.nn.Linear", "engine.vision.utils.make_grid"} <= PUBLIC.keys()
    assert [name for name, value in PUBLIC.items() if not value.__doc__] == []


def test_every_public_method_and_property_has_a_docstring_or_overrides_one_that_has():
    def is_documented(cls, name):
        return any(getattr(base, name).__doc__ for base in cls.__mro__ if name in vars(base))

    undocumented = [
        f"{class_name}.{name}"
        for class_name, cls in CLASSES.items()
        for name, member in inspect.getmembers(cls)
        if inspect.isroutine(member) or isinstance(member, property)
        if not name.startswith("_") and not is_documented(cls, name)
    ]
    assert undocumented == []


@pytest.mark.parametrize(
    "name", [name for name in CLASSES if issubclass(CLASSES[name], CONFIGURABLE)]
)
def test_a_layer_optimizer_or_scheduler_describes_exactly_its_arguments(name):
    cls = CLASSES[name]
    arguments = set(inspect.signature(cls).parameters) - {"args", "kwargs"}
    if cls is engine.nn.RNN:  # It passes these on through *args and **kwargs.
        arguments |= set(inspect.signature(engine.nn.GRU).parameters) - {"proj_size"}
    section = inspect.getdoc(cls).partition("\nArgs:\n")[2].partition("\n\n")[0]
    described = re.findall(
        r"\w+", " ".join(re.findall(r"^    (\w[\w, ]*):", section, re.MULTILINE))
    )
    assert sorted(described) == sorted(x for x in arguments if not x.startswith("_"))
