"""How a class declares that it can be saved, and what its state is."""

from typing import ClassVar

_DECLARED: dict[str, type] = {}


class Storable:
    """A base for classes that ``save`` can write and ``load`` can rebuild, without pickle.

    Learners, losses and noise models inherit it already. Inside noisyml, inheriting is the whole
    declaration. A class outside also sets ``stored_name`` in its own body: its parent cannot vouch for the
    state that it adds.

    The state of a scikit-learn estimator is its parameters and its public attributes that end in ``_``;
    that of a dataclass is its fields; that of any other object is all its attributes.

    Attributes
    ----------
    stored_name : str
        The class's name in a file. Outside noisyml it holds a dot, as in ``"mypackage.MyLoss"``. Inside it
        defaults to the class's name, and is set only to keep an old name.
    stored_attributes : tuple of str, default=()
        Further attributes that belong to the state, such as private ones.
    """

    stored_name: ClassVar[str]
    stored_attributes: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        name = stored_name_of(cls)
        if name is None:
            return
        if not _is_ours(cls) and "." not in name:
            raise TypeError(
                f"stored_name must hold a dot, as in 'mypackage.{name}': plain names are noisyml's own."
            )
        earlier = _DECLARED.get(name, cls)  # defining a class again, as notebooks do, replaces it
        if (earlier.__module__, earlier.__name__) != (cls.__module__, cls.__name__):
            raise TypeError(f"The stored_name {name!r} is taken by {earlier.__module__}.{earlier.__name__}.")
        _DECLARED[name] = cls


def stored_name_of(cls: type) -> str | None:
    """The name that ``cls`` has declared for files, or None."""
    if not issubclass(cls, Storable):
        return None
    return vars(cls).get("stored_name", cls.__name__ if _is_ours(cls) else None)


def declared_class(name: str) -> type | None:
    """The class that has declared ``name`` in this process, or None. Nothing is imported."""
    return _DECLARED.get(name)


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith("noisyml.")
