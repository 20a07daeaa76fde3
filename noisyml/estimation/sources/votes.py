"""How a cell's votes split. A whole crowd can lean one way, which no model of its disagreements sees."""

from collections.abc import Iterator

from noisyml.estimation.sources.base import Clue, Rows, Source


class VoteSplit(Source):
    def clues(self, rows: Rows) -> Iterator[Clue]:
        if self.facts.answers.are_votes:
            lean = self.facts.leans(rows)
            yield from (Clue(lean, "votes"), Clue(lean, "votes", per_tag=True))
