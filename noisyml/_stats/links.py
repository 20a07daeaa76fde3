"""Groups from links between pairs."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse


def linked_groups(n_items: int, one: ArrayLike, other: ArrayLike) -> NDArray[np.int64]:
    """Number the items so that those which a chain of links (``one[i]``, ``other[i]``) joins are equal."""
    links = sparse.coo_array((np.ones(np.size(one), dtype=bool), (one, other)), (n_items, n_items))
    return sparse.csgraph.connected_components(links, directed=False)[1].astype(np.int64)
