"""Find texts that are copies or near-copies of one another.

Copies tend to carry the same wrong tags. In different folds they predict each other's errors, which hides
the noise.

1. Texts that are equal but for case, spacing and punctuation are one text.
2. Each distinct text becomes its set of adjacent word pairs. A pair that many texts have belongs to the
   language or to a template; the others are *rare*.
3. Two texts are near-copies if they share most of the shorter one's pairs, and many of the rare ones. Only
   texts with a rare pair in common are compared, so the work is linear in the number of texts.
4. A chain of near-copies that grows large is a family of similar texts, and only its closest links are kept.
"""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from noisyml._base.threads import map_in_threads
from noisyml._stats.links import linked_groups
from noisyml.features.text import UNSPACED
from noisyml.labels import LabelsLike, as_labels
from noisyml.readers.cells.values import cell_text

MAX_VARIANTS = 20  # the most distinct texts in a group, and the most that may have a rare pair
_MIN_VARIANTS = 5  # that limit is a twentieth of the distinct texts, but at least this
_STOCK_PHRASE_SHARE = 0.02  # a text in more of the rows than this is a category in all but name
_MIN_SHARED_PAIRS = 5  # so "I love this film" and "I hate this film", which share 3, stay apart
_MIN_SHARED_RARE_PAIRS = 3  # one rare word in a template gives two rare pairs
_SHARE_OF_SHORTER = 0.6  # of its pairs: one changed word in five passes, and a shared idiom does not
_SHARE_OF_LONGER = 0.45  # of its pairs, unless the shorter one stands in it nearly whole:
_SHARE_IF_EXTENDED = 0.85
_RARE_SHARE_OF_SHORTER = 0.4  # of its rare pairs, which changed words add to
_RARE_SHARE_OF_LONGER = 0.3  # a signature may be added, but a quotation is no copy
_LONGEST_LINKS = (0.3, 0.15, 0.0)  # the share of differing rare pairs that a chain keeps while it is too long
_PAIRS_PER_TEXT = 64  # a long text is represented by the pairs with the smallest hashes
_BLOCK_BITS = 13  # 2**13 texts are split at a time; a text's number and a pair's hash share 64 bits
_ODD = np.uint64(0x9E3779B97F4A7C15)  # makes the hash of a pair depend on the order of its words


def find_copies(texts: Iterable[object]) -> NDArray[np.int64]:
    """Number the rows so that copies and near-copies of a text get the same number.

    Near-copies differ in case, spacing or punctuation, by a signature, or in a few words. Texts that only
    share a template are not copies. Nor are texts without a word, or a stock phrase that fills more than
    20 rows and 2% of all rows.

    Parameters
    ----------
    texts : iterable of str
        One text per row. None and NaN are empty texts.

    Returns
    -------
    ndarray of shape (n_rows,)
        Group numbers from 0, in order of first appearance. A row without a copy has a number of its own, so
        the result can be passed as ``row_groups``.

    Examples
    --------
    >>> late = "My parcel came three days late and the box was wet"
    >>> find_copies([late, "Charged twice", late + ". Sent from my phone", "charged  twice!", "", ""])
    array([0, 1, 0, 1, 2, 3])
    """
    if isinstance(texts, str | pd.DataFrame):
        raise ValueError("texts must hold one text per row, such as one column of a table.")
    cells = iter(texts.tolist() if isinstance(texts, pd.Series) else texts)
    blocks = map_in_threads(_hash_block, iter(lambda: list(islice(cells, 2**_BLOCK_BITS)), []))
    if not blocks:
        return np.empty(0, dtype=np.int64)
    keys, n_pairs, pairs = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    del blocks
    _, first, text_of = np.unique(keys, return_index=True, return_inverse=True)
    is_first = np.zeros(len(keys), dtype=bool)
    is_first[first] = True
    pairs = pairs[np.repeat(is_first, n_pairs)]
    variant_of = _group_variants(pairs, n_pairs[is_first])
    groups = variant_of[(np.cumsum(is_first) - 1)[first][text_of]]
    is_stock_phrase = np.bincount(groups)[groups] > max(MAX_VARIANTS, _STOCK_PHRASE_SHARE * len(keys))
    alone = (n_pairs == 0) | is_stock_phrase
    return pd.factorize(np.where(alone, -1 - np.arange(len(keys)), groups))[0].astype(np.int64)


def join_groups(groupings: Sequence[NDArray[np.int64]]) -> NDArray[np.int64]:
    """Number the rows as :func:`find_copies` does, so that those which any grouping joins are together."""
    n_rows = len(groupings[0])
    firsts = np.concatenate([np.unique(groups, return_index=True)[1][groups] for groups in groupings])
    return pd.factorize(linked_groups(n_rows, np.tile(np.arange(n_rows), len(groupings)), firsts))[0]


def differing_copies(groups: ArrayLike, Y: LabelsLike) -> pd.DataFrame:
    """List the copies whose labels differ. If they are true copies, some of those labels are wrong.

    Parameters
    ----------
    groups : array-like of shape (n_rows,)
        A value per row that copies share, as from :func:`find_copies`.
    Y : labels in any form
        The given labels. An unknown cell differs from nothing.

    Returns
    -------
    DataFrame
        One line for each row of a group whose labels differ, group by group: ``group``, ``row`` (its
        position), ``differing`` (the tags on which the group disagrees) and ``given`` (those of them that
        this row has).

    Examples
    --------
    >>> differing_copies([0, 1, 0, 1], [["late"], ["bill"], ["late", "wet"], ["bill"]])
       group  row differing  given
    0      0    0     [wet]     []
    1      0    2     [wet]  [wet]
    """
    labels, groups = as_labels(Y), np.asarray(groups)
    if groups.shape != labels.shape[:1]:
        raise ValueError(f"groups needs one value per row ({labels.shape[0]}), but has shape {groups.shape}.")
    codes = pd.factorize(groups)[0]
    rows = np.flatnonzero(pd.Series(codes).duplicated(keep=False).to_numpy() & (codes >= 0))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    _, starts, group_at = np.unique(codes[rows], return_index=True, return_inverse=True)
    on, off = labels.values[rows] == 1, (labels.values[rows] == 0) & labels.known[rows]
    differs = (np.logical_or.reduceat(on, starts) & np.logical_or.reduceat(off, starts))[group_at]
    listed = differs.any(axis=1)

    def named(cells: NDArray[np.bool_]) -> pd.Series:
        return pd.Series([[labels.tags[at] for at in np.flatnonzero(row)] for row in cells], dtype=object)

    lines = pd.DataFrame({"group": groups[rows[listed]], "row": rows[listed]})
    return lines.assign(differing=named(differs[listed]), given=named((differs & on)[listed]))


def _hash_block(cells: list[object]) -> tuple[NDArray[np.uint64], NDArray[np.int64], NDArray[np.uint64]]:
    """A hash of each text's letters, each text's number of word pairs, and those pairs' hashes in turn."""
    encoded = [
        (cell if isinstance(cell, str) else cell_text(cell)).encode(errors="replace") for cell in cells
    ]
    texts = pc.utf8_lower(pc.utf8_normalize(pa.array(encoded, pa.large_string()), "NFKC"))
    texts = pc.replace_substring_regex(texts, r"['’]", "")
    texts = pc.replace_substring_regex(texts, r"[^\pL\pN\pM\p{So} ]+", " ")
    texts = pc.replace_substring_regex(texts, rf"[{UNSPACED}\p{{So}}]", r" \0 ")
    keys = _hash(pc.replace_substring(texts, " ", ""))
    split = pc.ascii_split_whitespace(texts)
    is_word = pc.not_equal(pc.list_flatten(split), "")
    owner = pc.list_parent_indices(split).filter(is_word).to_numpy()
    vocabulary = pc.list_flatten(split).filter(is_word).dictionary_encode()
    words = _hash(vocabulary.dictionary)[vocabulary.indices.to_numpy()]
    # A text's first and last words are also paired with its edges, whose hash is 0.
    is_start, is_end = np.diff(owner, prepend=-1) != 0, np.diff(owner, append=-1) != 0
    pairs = np.concatenate([np.roll(words, 1) * ~is_start * _ODD + words, words[is_end] * _ODD])
    owner = np.concatenate([owner, owner[is_end]]).astype(np.uint64)
    packed = np.sort(pd.unique(owner << (64 - _BLOCK_BITS) | pairs >> _BLOCK_BITS))
    owner = (packed >> (64 - _BLOCK_BITS)).astype(np.int64)
    counts = np.bincount(owner, minlength=len(cells))
    rank = np.arange(len(packed)) - (np.cumsum(counts) - counts)[owner]
    return keys, np.minimum(counts, _PAIRS_PER_TEXT), packed[rank < _PAIRS_PER_TEXT] << _BLOCK_BITS


def _hash(texts: pa.Array) -> NDArray[np.uint64]:
    return pd.util.hash_array(texts.cast(pa.large_binary()).to_numpy(zero_copy_only=False), categorize=False)


def _group_variants(pairs: NDArray[np.uint64], n_pairs: NDArray[np.int64]) -> NDArray[np.int64]:
    """A group number for each distinct text, from the hashes of all their word pairs in turn."""
    n_texts = len(n_pairs)
    limit = int(np.clip(n_texts // 20, _MIN_VARIANTS, MAX_VARIANTS))
    columns = pd.factorize(pairs)[0].astype(np.int32)
    frequency = np.bincount(columns, minlength=1)
    starts = np.concatenate([[0], np.cumsum(n_pairs)])
    has_pair = sparse.csr_array(
        (np.ones(len(columns), dtype=np.int8), columns, starts), shape=(n_texts, len(frequency))
    )
    has_pair.sort_indices()
    n_rare = has_pair @ (frequency <= limit).astype(np.int32)
    has_rare = has_pair[:, np.flatnonzero((frequency > 1) & (frequency <= limit))]
    texts_with_rare = has_rare.T.tocsr()
    links = []
    for start in range(0, n_texts, 2**_BLOCK_BITS):
        common = (has_rare[start : start + 2**_BLOCK_BITS] @ texts_with_rare).tocoo()
        enough = (common.data >= _MIN_SHARED_RARE_PAIRS) & (common.row + start < common.col)
        one, other, shared = common.row[enough] + start, common.col[enough], common.data[enough]
        fewer, more = np.sort([n_rare[one], n_rare[other]], axis=0)
        close = (shared >= _RARE_SHARE_OF_SHORTER * fewer) & (shared >= _RARE_SHARE_OF_LONGER * more)
        one, other, distance = one[close], other[close], (1 - shared / more)[close]
        shared = has_pair[one].multiply(has_pair[other]).sum(axis=1)
        fewer, more = np.sort([n_pairs[one], n_pairs[other]], axis=0)
        is_edited = (shared >= _SHARE_OF_SHORTER * fewer) & (shared >= _SHARE_OF_LONGER * more)
        close = (shared >= _MIN_SHARED_PAIRS) & (is_edited | (shared >= _SHARE_IF_EXTENDED * fewer))
        links.append((one[close], other[close], distance[close]))
    one, other, distance = (np.concatenate(parts) for parts in zip(*links, strict=True))
    for longest in (*_LONGEST_LINKS, 0):
        groups = linked_groups(n_texts, one, other)
        keep = (np.bincount(groups)[groups[one]] <= limit) | (distance < longest)
        if keep.all():
            break
        one, other, distance = one[keep], other[keep], distance[keep]
    return groups
