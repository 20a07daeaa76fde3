"""How a class declares that it can be saved, and what its state is."""

from typing import ClassVar

_DECLARED: dict[str, type] = {}


class Storable:
    """A base for classes that ``save`` can write and ``load`` can rebuild, without pickle.

    Learners, losses and noise models inherit it already. Each class of yours also sets ``stored_name`` in its
    own body: its parent cannot vouch for the state that it adds. noisyml's own classes are listed instead.

    The state of a scikit-learn estimator is its parameters and its public attributes that end in ``_``;
    that of a dataclass is its fields; that of any other object is all its attributes.

    Attributes
    ----------
    stored_name : str
        The class's name in a file. It holds a dot, as in ``"mypackage.MyLoss"``.
    stored_attributes : tuple of str, default=()
        Further attributes that belong to the state, such as private ones.
    """

    stored_name: ClassVar[str]
    stored_attributes: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        name = vars(cls).get("stored_name")
        if name is None:
            return
        if "." not in name:
            raise TypeError(
                f"stored_name must hold a dot, as in 'mypackage.{name}': plain names are noisyml's own."
            )
        earlier = _DECLARED.get(name, cls)  # defining a class again, as notebooks do, replaces it
        if (earlier.__module__, earlier.__name__) != (cls.__module__, cls.__name__):
            raise TypeError(f"The stored_name {name!r} is taken by {earlier.__module__}.{earlier.__name__}.")
        _DECLARED[name] = cls


def declared_class(name: str) -> type | None:
    """The class that has declared ``name`` in this process, or None. Nothing is imported."""
    return _DECLARED.get(name)
