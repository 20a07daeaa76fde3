"""Rates from anchors: the rows that the features make surest.

``ranks`` counts the given labels along each tag's ranking, which ``context`` can sharpen. ``likelihood``
scores candidate rates against those counts, ``pooling`` lets the tags share strength, and ``judging`` picks
each value and names its evidence. ``flips``, ``switches`` and ``matrices`` run these steps for single tags,
for σ and for free matrices. Throughout, a is the false-positive rate and b the false-negative rate.

The constants are the same for all data. docs/results/estimation.md measures them as a whole.
"""
