"""Every public name has numpydoc for each of its parameters, and a function says what it returns."""

import inspect
import pkgutil
from importlib import import_module

import griffe
import pytest

import noisyml


def public_callables():
    """The functions and classes in any ``__all__``, and the public methods that we wrote for the classes."""
    found = pkgutil.walk_packages(noisyml.__path__, "noisyml.")
    packages = [noisyml, *(import_module(module.name) for module in found if module.ispkg)]
    exported = [getattr(package, name) for package in packages for name in getattr(package, "__all__", ())]
    methods = [
        method
        for cls in filter(inspect.isclass, exported)
        for name, method in inspect.getmembers(cls, inspect.isroutine)
        if not name.startswith("_")
    ]
    return {
        f"{value.__module__}.{value.__qualname__}": value
        for value in [*exported, *methods]
        if (inspect.isclass(value) or inspect.isroutine(value))
        and (getattr(value, "__module__", None) or "").startswith("noisyml.")
    }


def undocumented(value):
    """What the docstring lacks."""
    is_class = inspect.isclass(value)
    text = inspect.cleandoc(value.__doc__ or "") if is_class else inspect.getdoc(value)
    if not text:
        return ["a docstring"]
    sections = griffe.Docstring(text).parse("numpy", warnings=False)
    described = {
        name.strip("* ")
        for section in sections
        if section.kind.value in ("parameters", "other parameters", "attributes")
        for entry in section.value
        for name in entry.name.split(",")
        if entry.description
    }
    signature = inspect.signature(value)
    lacking = [name for name in signature.parameters if name not in {*described, "self"}]
    is_function = not is_class and "." not in value.__qualname__
    says_result = any(section.kind.value in ("returns", "yields") for section in sections)
    if is_function and signature.return_annotation not in (None, "None") and not says_result:
        lacking.append("Returns")
    return lacking


def test_public_names_are_documented():
    public = public_callables()
    assert {"estimate_noise", "IFN", "corrupt"} <= {value.__name__ for value in public.values()}
    gaps = [f"{name}: {', '.join(gap)}" for name, value in public.items() if (gap := undocumented(value))]
    if gaps:
        pytest.fail("\n".join(["These docstrings lack:", *sorted(gaps)]), pytrace=False)


def half_documented(rate, level) -> float:
    """Mention the level, but describe only the rate.

    Parameters
    ----------
    rate : float
        A rate.
    level : float
    """


def test_gaps_are_found():
    assert undocumented(half_documented) == ["level", "Returns"]
    assert undocumented(lambda: None) == ["a docstring"]
