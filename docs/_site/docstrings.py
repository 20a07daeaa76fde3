"""A Griffe extension, so that the site shows the docstrings that ``help()`` does."""

import inspect
import re

import griffe

# A Sphinx role, such as :func:`~noisyml.save`. The group is the name as Sphinx would show it.
ROLE = re.compile(r":(?:attr|class|data|func|meth|mod):`(?:~[\w.]*\.)?([^`]+)`")


def without_roles(text):
    return ROLE.sub(r"`\1`", text)


class Docstrings(griffe.Extension):
    def on_class_instance(self, *, cls, **_):
        """Classes may complete their docstrings when they are created, which the source does not show."""
        if cls.docstring and cls.parent.is_module:
            cls.docstring.value = inspect.getdoc(griffe.dynamic_import(cls.path))

    def on_function_instance(self, *, func, **_):
        """So may a decorator complete a function's."""
        if func.decorators and func.docstring and not func.parent.is_function:
            func.docstring.value = inspect.getdoc(griffe.dynamic_import(func.path))

    def on_object(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = without_roles(obj.docstring.value)
