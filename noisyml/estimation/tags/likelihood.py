"""The likelihood of one label per tag and row: rates from anchors, and then from the verified cells."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from noisyml._base.messages import VERIFIED
from noisyml._stats.intervals import Measurement
from noisyml.estimation.anchors.groups import Similarities, find_similar_tags
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.likelihood import Likelihood
from noisyml.estimation.options import Options
from noisyml.estimation.rates.mix_ups import rates_by_swaps
from noisyml.estimation.rates.rate import Rate
from noisyml.estimation.rates.table import FLIP_CELLS, build_noise, invertible
from noisyml.estimation.sources.base import Facts
from noisyml.estimation.tags.belief import facts_of_tags
from noisyml.estimation.tags.blocks import estimate_rates
from noisyml.estimation.tags.estimate import NoiseEstimate
from noisyml.estimation.verified.counts import verified_counts
from noisyml.estimation.verified.hard_rows import errs_on_hard_rows
from noisyml.estimation.verified.measuring import Measured
from noisyml.noise import Block
from noisyml.noise.blocks import settle_conflicts


class TagLikelihood(Likelihood):
    def __init__(self, evidence: Evidence, options: Options) -> None:
        layout, similar = options.layout(evidence.labels), Similarities()
        finds_groups = options.finds_groups and options.model not in ("ifn", "ccn")
        if finds_groups:
            similar = _similar_tags(evidence, layout, options)
            options = options.with_groups(similar.groups)
            layout = options.layout(evidence.labels)
        self.layout, self.has_found_groups = layout, bool(similar.groups)
        labels, verified = settle_conflicts(layout, evidence.labels, options.on_conflict), evidence.verified
        if verified is not None and options.model != "ccn":
            verified = settle_conflicts(layout, verified, options.on_conflict, VERIFIED)
        if labels is not evidence.labels or verified is not evidence.verified:
            evidence = replace(evidence, labels=labels, verified=verified)
        super().__init__(evidence, options)
        if not finds_groups and options.model in ("ifn", "auto") and options.method in ("auto", "anchors"):
            similar = _similar_tags(evidence, layout, options)
        self.mix_ups = similar.mix_ups
        self.unverified: Sequence[Rate] | None = None  # the rates from anchors alone
        if options.method != "verified":
            rates = estimate_rates(evidence, layout, options, verified_counts(layout, labels, None))
            self.unverified = self.rates = self._with_swaps(rates)
        if evidence.sample is not None:
            self.rates = estimate_rates(
                evidence, layout, options, verified_counts(layout, labels, evidence.sample)
            )
            if self.unverified is not None:  # where the sample is too small, the anchors' rate stands
                pairs = zip(self.rates, self.unverified, strict=True)
                self.rates = [
                    new if new.evidence == "verified" else replace(new, swapped=old.swapped)
                    for new, old in pairs
                ]

    @cached_property
    def facts(self) -> Facts:
        evidence, counted = self.evidence, self._estimate_with(self.rates)
        return facts_of_tags(
            counted, counted.noise.blocks, evidence.labels, evidence.proba, None, evidence.sample is not None
        )

    def estimate(self) -> NoiseEstimate:
        """Where the rates say all, the estimate makes its posterior when first asked."""
        evidence, measured = self.evidence, self.measured
        if measured is None:
            knows_more = evidence.taught is not None or evidence.opinions
            return self._estimate_with(self.rates, **(self.learned_fields if knows_more else {}))
        on_hard_rows = evidence.proba is not None and errs_on_hard_rows(
            evidence.labels, evidence.proba, measured.sample, self.layout
        )
        return self._estimate_with(
            self._measured_rates(measured, on_hard_rows),
            measured_errors=measured.errors if measured.covers_all_tags else None,
            errs_on_hard_rows=on_hard_rows,
            **self.learned_fields,
        )

    def _estimate_with(self, rates: Sequence[Rate], **fields: Any) -> NoiseEstimate:
        cells, values = [(rate.block, rate.cell) for rate in rates], [rate.estimate for rate in rates]
        noise = build_noise(self.layout, cells, values, self.evidence.labels.tags, self.options.model)
        return NoiseEstimate(
            noise=noise,
            entries=tuple(rates),
            found_mix_ups=tuple(one for one in self.mix_ups if one.is_found),
            possible_mix_ups=tuple(one for one in self.mix_ups if not one.is_found),
            has_found_groups=self.has_found_groups,
            **self.common_fields,
            **fields,
        )

    def _with_swaps(self, rates: Sequence[Rate]) -> list[Rate]:
        """A tag's rates over all rows are at least what its mix-ups give it."""
        least = rates_by_swaps(self.mix_ups, self.evidence.labels, "lower")
        return [
            replace(rate, swapped=float(least[rate.cell[0]][block.columns[0]]))
            if (block := self.layout[rate.block]).is_single and rate.cell
            else rate
            for rate in rates
        ]

    def _measured_rates(self, measured: Measured, on_hard_rows: bool) -> list[Rate]:
        """The rates of single tags become prediction-powered. Shared rates keep their plain counts."""
        rates, result = list(self.rates), []
        if self.unverified is not None:
            rates = [
                replace(rate, unverified=alone) for rate, alone in zip(rates, self.unverified, strict=True)
            ]
        if not (self.options.shared_rates or self.counts_plainly):
            by_tag = {name: measured.rates(name) for name in FLIP_CELLS}
            for index, rate in enumerate(rates):
                if rate.evidence == "verified" and rate.parameter in FLIP_CELLS:
                    measurement = by_tag[rate.parameter][self.layout[rate.block].columns[0]]
                    rates[index] = _powered(rate, measurement, on_hard_rows, self.options.level)
        for _, of_block in groupby(rates, key=lambda rate: rate.block):
            own = list(of_block)
            result += invertible(own) if own[0].parameter in FLIP_CELLS else own
        return result


def _similar_tags(evidence: Evidence, layout: list[Block], options: Options) -> Similarities:
    """They are looked for among the tags whose two rates are both estimated."""
    free = np.asarray(np.isnan(options.fixed_rates(evidence.labels)).all(axis=0))
    columns = [block.columns[0] for block in layout if block.is_single and free[block.columns[0]]]
    return find_similar_tags(evidence, columns, options.level)


def _powered(rate: Rate, measurement: Measurement, on_hard_rows: bool, level: float) -> Rate:
    """The measurement sets the interval, and also the estimate unless the errors look like slips.

    For slips, the estimate that pools anchors, counts and the other tags is several times as precise.
    """
    rate = replace(rate, measured=measurement)
    trusts_anchors = rate.posterior is not None and not on_hard_rows
    value = rate.estimate if trusts_anchors else measurement.share
    return replace(rate, estimate=float(np.clip(value, *measurement.interval(level))))
