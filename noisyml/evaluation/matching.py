"""Line up the labels of other data with the tags that a model was fitted on."""

from collections.abc import Sequence
from dataclasses import replace

from noisyml._base.messages import Message, Option, note
from noisyml.labels import Labels, LabelsLike, Tag, as_labels, name_some
from noisyml.labels.core import with_tags
from noisyml.labels.names import are_names, find_names, name_key, quote

_SHOWN_PAIRS = 30  # how much of a matching by position the warning spells out


def match_tags(Y: LabelsLike, tags: Sequence[Tag], *, from_lists: bool = False) -> Labels:
    """Labels with exactly a model's tags, in its order, as ``noisyml evaluate`` scores them.

    Names match whatever their case and spacing, and unnamed ones by position, with a warning. If no column
    has a tag's name, each may contain one, like ``joy_true`` for ``joy``. Other tags are dropped with a note.

    Parameters
    ----------
    Y : LabelsLike
        The labels, such as ``read_dataset(path).labels``.
    tags : sequence of str or int
        The model's ``tags_``.
    from_lists : bool, default=False
        Whether the labels were written as a list of tags per row. A tag that they never mention is then on
        no row; otherwise its missing column is an error.

    Returns
    -------
    Labels
        One column for each of ``tags``.

    Examples
    --------
    >>> match_tags([["Dog"], []], ["cat", "dog"], from_lists=True).values.tolist()
    [[0, 1], [0, 0]]
    """
    labels = as_labels(Y)
    if not labels.named and labels.shape[1] == len(tags):
        if are_names(tags):
            pairs = ", ".join(f"{at} = {quote(tag)}" for at, tag in enumerate(tags[:_SHOWN_PAIRS]))
            note(
                f"The labels are numbered, and are matched to the model's tags by position: {pairs}"
                f"{', ...' * (len(tags) > _SHOWN_PAIRS)}. If they are numbered otherwise, write the tags' "
                "names."
            )
        return replace(labels, tags=tuple(tags))
    if not (from_lists and labels.named) and set(find_names(labels.tags, tags)) == {None}:
        labels = _named_after_contained_tags(labels, tags)
    lacking = _absent(tags, labels.tags)
    if len(lacking) == len(tags) or (lacking and not from_lists):
        raise ValueError(
            Message(
                f"The labels lack the model's tag {name_some(lacking)}; ",
                f"they have {name_some(labels.tags, 10)}. Check ",
                Option("labels"),
                ".",
            )
        )
    if extra := _absent(labels.tags, tags):
        note(f"The model does not know the tag {name_some(extra)}, which is left out of the scores.")
    return with_tags(labels, tags)


def _named_after_contained_tags(labels: Labels, tags: Sequence[Tag]) -> Labels:
    """Rename each column to the longest tag in its name, if that pairs columns and tags one to one."""
    contained = [[tag for tag in tags if name_key(tag) in name_key(name)] for name in labels.tags]
    renamed = tuple(max(own, key=lambda tag: len(str(tag))) for own in contained if own)
    if not len(set(renamed)) == len(labels.tags) == len(tags):
        return labels
    note(f"The columns {name_some(labels.tags, 3)} are taken for the tags {name_some(renamed, 3)}.")
    return replace(labels, tags=renamed)


def _absent(wanted: Sequence[Tag], among: Sequence[Tag]) -> list[Tag]:
    return [tag for tag, at in zip(wanted, find_names(wanted, among), strict=True) if at is None]
