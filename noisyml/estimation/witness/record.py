"""Which classifier an estimate rests on, and what is amiss with its fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from noisyml._base.messages import ROW_GROUPS, Message, Option, Phrase
from noisyml._base.state import Storable
from noisyml.labels import Tag, name_some


@dataclass(frozen=True)
class Witness(Storable):
    """The classifier whose out-of-fold probabilities judge the labels.

    Attributes
    ----------
    description : str
        What it is, such as "a linear model", or a stack's members with their shares of the weight.
    helpers : tuple of str, default=()
        The models that joined it in judging the labels, since it left a pattern in its residuals.
    misfit : tuple of str or int, default=()
        The tags or classes that a model of the user's choice does not fit.
    giveaways : tuple of str or int, default=()
        The columns of X, by name or position, that alone give some tag's labels away.
    source_columns : tuple of str or int, default=()
        The columns that seem to name a source, such as a patient, whose rows lie in several folds.
    shares_sources : bool, default=False
        Whether rows of one source seem to lie in several folds, whether or not a column names it.
    has_seen_labels : bool, default=False
        Whether the user's probabilities seem to come from a model that was trained on these labels.
    """

    description: str
    helpers: tuple[str, ...] = ()
    misfit: tuple[Tag, ...] = ()
    giveaways: tuple[Tag, ...] = ()
    source_columns: tuple[Tag, ...] = ()
    shares_sources: bool = False
    has_seen_labels: bool = False

    @property
    def fits_too_well(self) -> bool:
        """Whether it may know the given labels, and so would repeat the wrong ones."""
        return bool(self.giveaways or self.shares_sources or self.has_seen_labels)

    def with_names(self, name_of: Callable[[int], str]) -> Self:
        """The same, with the columns that it knows only by position named.

        Parameters
        ----------
        name_of : callable
            From a position in X to the name of the column that it came from.
        """

        def named(columns: tuple[Tag, ...]) -> tuple[Tag, ...]:
            return tuple(dict.fromkeys(name_of(at) if isinstance(at, int) else at for at in columns))

        return replace(self, giveaways=named(self.giveaways), source_columns=named(self.source_columns))

    def note(self) -> str:
        """One sentence that says what judged the labels."""
        helped = f", with the help of {' and '.join(self.helpers)}" * bool(self.helpers)
        return f"The labels were judged by {self.description}{helped}."

    def warnings(self) -> list[str]:
        """The sentences for a verdict, if it does not fit, or fits too well."""
        found: list[str] = []
        if self.misfit:
            found.append(
                Message(
                    f"The model does not fit {name_some(self.misfit)}: rows with similar features share its "
                    "mistakes, which noise would not make them do. Labels that this pattern explains are not "
                    "counted as wrong, flagged or corrected. A model that follows it, such as that of ",
                    Option("cpe", "auto"),
                    ", would predict better.",
                )
            )
        if self.giveaways:
            found.append(
                Message(
                    f"{_columns(self.giveaways)} alone gives the labels away, so wrong ones cannot show. If "
                    "it was made from the labels, or is known only after them, leave it out",
                    Phrase(".", Message(" with ", Option("ignore"), ".")),
                )
            )
        if self.shares_sources:
            groups = "Rows come in small groups that share their features and their labels"
            if self.source_columns:
                groups = (
                    f"{_columns(self.source_columns)} puts the rows in small groups that share their labels"
                )
            found.append(
                Message(
                    f"{groups}. If each is one source, such as a patient, its rows vouch for each other "
                    "across the folds, and hide their errors: keep them in one fold with ",
                    ROW_GROUPS,
                    ".",
                )
            )
        if self.has_seen_labels:
            found.append(
                "The probabilities seem to have seen these labels: they agree with them far more often than "
                "a model that was fitted on other rows does, so wrong ones cannot show. Pass out-of-fold "
                "probabilities, such as those of cross_val_predict."
            )
        return found


def _columns(columns: tuple[Tag, ...]) -> str:
    if isinstance(columns[0], int):
        return f"The column {columns[0]} of X" + f" (with {len(columns) - 1:,} more)" * (len(columns) > 1)
    return f"{'The column' if len(columns) == 1 else 'Each of the columns'} {name_some(columns)}"
