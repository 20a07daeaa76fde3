"""The learners by name, for ``compare`` and the command line."""

from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType

from noisyml._base.messages import TAG_GROUPS, Message, Option, Phrase
from noisyml.comparison.controls import CandidatesOnly, VerifiedOnly
from noisyml.correction import CCMN, NCEFP, NCOC, NCPLUG, ForwardClassifier, NoisyClassifier
from noisyml.correction.base import TagClassifier
from noisyml.labels.names import quote
from noisyml.partial import FPML, NATAL, PARVLS, PASE, PMLMD, UPML

METHODS: Mapping[str, Callable[[], TagClassifier]] = MappingProxyType(
    {
        "auto": NoisyClassifier,
        "auto-one-sided": partial(NoisyClassifier, false_negative=0.0),
        "forward": ForwardClassifier,
        "ncplug": NCPLUG,
        "ncefp": NCEFP,
        "ncoc": NCOC,
        "ccmn": CCMN,
        "uncorrected": partial(NoisyClassifier, noise=None),
        "pase": PASE,
        "pase-scaling": partial(PASE, "scaling"),
        "pase-translation": partial(PASE, "translation"),
        "pase-none": partial(PASE, "none"),
        "pmlmd": PMLMD,
        "fpml": FPML,
        "natal": NATAL,
        "parvls": PARVLS,
        "upml-hl": partial(UPML, "hamming"),
        "upml-rl": partial(UPML, "ranking"),
        "candidates-only": CandidatesOnly,
        "verified-only": VerifiedOnly,
    }
)
ALIASES = {"upml": "upml-hl", "pml-md": "pmlmd", "par-vls": "parvls"}


def make_method(name: str, **options: object) -> TagClassifier:
    """A new estimator, by name.

    Parameters
    ----------
    name : str
        A key of ``METHODS``, in any case.
    **options
        Parameters of the estimator. All take ``device`` and ``random_state``.

    Returns
    -------
    estimator
        Not yet fitted.

    Examples
    --------
    >>> make_method("upml-rl", hidden=64)
    UPML(hidden=64, loss='ranking')
    """
    key = name.strip().lower().replace("_", "-")
    key = ALIASES.get(key, key)
    if key not in METHODS:
        raise ValueError(f"There is no method {quote(name)}. Choose from: {', '.join(METHODS)}.")
    estimator = METHODS[key]()
    for option in (option for option in options if option not in estimator.get_params()):
        spelled = Phrase(quote(option), TAG_GROUPS if option == "tag_groups" else Option(option))
        raise ValueError(Message(f"The method {quote(name)} has no option ", spelled, ". Leave it out."))
    return estimator.set_params(**options)
