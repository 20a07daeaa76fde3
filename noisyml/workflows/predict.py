"""Predict the tags of a file's rows with a saved model."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from noisyml._base import progress
from noisyml._base.files import all_or_none, check_output
from noisyml._base.messages import note
from noisyml.readers.spreadsheet import table_suffix, write_table
from noisyml.review import predictions_table
from noisyml.streaming.processes import Team, join_team
from noisyml.streaming.sources import Source
from noisyml.workflows.request import Request
from noisyml.workflows.saved_model import SavedModel


def predict_file(model: Path, data: Path, out: Path, options: Mapping[str, Any]) -> dict[str, Any]:
    """Write each row's predicted tags and probabilities. Of several processes, only the first writes."""
    request = Request.from_keywords(data, options)
    check_output(out, [model, *request.files])
    table_suffix(out)
    with join_team(request.device) as team, progress.task("Predicting"):
        saved = SavedModel.load(model, team)
        source = _open_unlabelled(saved, request, team)
        predicted, proba = saved.learner.predict_with_proba(source.features(saved.featurizer))
    if team.writes:
        with all_or_none(out.parent) as drafts:
            write_table(
                predictions_table(source.dataset, saved.learner.tags_, predicted, proba), drafts / out.name
            )
    counts = pd.DataFrame({"tag": saved.learner.tags_, "rows": predicted.sum(axis=0, dtype=np.int64)})
    return {"rows": len(predicted), "predicted": counts}


def _open_unlabelled(saved: SavedModel, request: Request, team: Team) -> Source:
    """New data needs no labels, nor the id column that the training data had."""
    if saved.columns():
        request = replace(request, reading={k: v for k, v in request.reading.items() if k != "labels"})
    if "id" not in saved.reading or "id" in request.reading:
        return saved.open(request, {"labels": ()}, team)
    try:
        return saved.open(request, {"labels": (), "id": saved.reading["id"]}, team)
    except ValueError:
        source = saved.open(request, {"labels": ()}, team)
    note(
        f"{request.data.name} has no column {saved.reading['id']!r} of distinct ids, so its rows are "
        "numbered."
    )
    return source
