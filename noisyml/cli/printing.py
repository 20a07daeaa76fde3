"""A command's result on standard output: in words, or as JSON."""

import json
import math
import sys
from argparse import Namespace

import numpy as np
import pandas as pd

from noisyml._base.messages import Terms, spell
from noisyml.cli import wording
from noisyml.cli.commands import Result


def show(result: Result, arguments: Namespace) -> None:
    if arguments.json:
        text = json.dumps(_plain(result), indent=2, allow_nan=False)
    else:
        text = "\n\n".join(getattr(wording, arguments.command)(result, arguments))
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def _plain(value: object) -> object:
    """For strict JSON: a table is a list of objects, and a number that is not finite is null."""
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str):
        return spell(value, Terms.FLAGS)
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
