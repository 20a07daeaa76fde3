"""What each heuristic stage of the estimates and the learners buys: the benchmarks with that stage off.

``switches`` lists the stages, ``cases`` the benchmarks and ``measures`` what is measured on them.
``comparison`` sets each change beside the noise between seeds, and ``reuse`` makes the whole affordable.
"""
