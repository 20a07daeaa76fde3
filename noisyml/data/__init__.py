"""Generated data, whose true labels are known."""

from noisyml.data.crowd import make_votes
from noisyml.data.generated import SyntheticTask, make_digit_pairs, make_f1_task, make_hamming_task
from noisyml.data.machines import make_consistent_errors, make_rule_votes, make_tickets
from noisyml.data.people import LabelledTask, make_close_calls, make_mix_ups

__all__ = [
    "LabelledTask",
    "SyntheticTask",
    "make_close_calls",
    "make_consistent_errors",
    "make_digit_pairs",
    "make_f1_task",
    "make_hamming_task",
    "make_mix_ups",
    "make_rule_votes",
    "make_tickets",
    "make_votes",
]
