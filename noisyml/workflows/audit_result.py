"""What an audit found: as tables, in a notebook, and as the files of its folder."""

import os
import shutil
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator

from noisyml._base import progress
from noisyml._base.files import check_output, numbered_names, protecting, real_path
from noisyml._base.folders import all_or_none, finish_interrupted, refuse_during_review
from noisyml._base.messages import Message, Option, errors_starting_with, in_keywords, note
from noisyml._base.types import PathLike
from noisyml.diagnostics import RateCost, find_slices, rate_cost, slice_errors
from noisyml.diagnostics.bounds.given_rates import has_sensitivity
from noisyml.diagnostics.label_errors import list_suspects
from noisyml.estimation import Estimate
from noisyml.estimation.wording import groups_value
from noisyml.features import thumbnail_uri
from noisyml.labels import ReviewPlan
from noisyml.readers.spreadsheet import write_table
from noisyml.report import consensus_table, copies_table, write_report
from noisyml.review import check_sheet, fixes_table, is_filled_in, is_reviewed, plan_review, sample_size
from noisyml.review.live_sheet import SHEET
from noisyml.review.plan import MOST_ROWS, ROWS_PER_SLICE
from noisyml.storage.audit_file import AUDIT_FILE, Audit, data_checksum, save_audit
from noisyml.workflows.display import BLANK_CLASSES_HINT, ENCODER_HINT, Overview, shown_suspects
from noisyml.workflows.gate import Gate, check_gate
from noisyml.workflows.inputs import Inputs, describe_witness
from noisyml.workflows.options import PLANNED, RANDOM, path
from noisyml.workflows.request import Request

REPORT, RATES, ERRORS, SAMPLE = "report.html", "rates.csv", "label_errors.csv", "to_check.csv"
ANNOTATORS, CONSENSUS, COPIES, MIX_UPS = "annotators.csv", "consensus.csv", "copies.csv", "mix_ups.csv"
SLICES, FOUND_SLICES = "slices.csv", "found_slices.csv"
OPTIONAL = (ANNOTATORS, CONSENSUS, COPIES, MIX_UPS, SLICES, FOUND_SLICES)
REVIEWED = "label_errors_reviewed.csv"
FIRST_SUSPECTS = 5  # in what the command prints
THUMBNAIL_SIZE = 128  # pixels on the longer side


class AuditResult:
    """What ``noisyml.audit`` found.

    Parameters
    ----------
    inputs, checksum, model : internal
        Only ``noisyml.audit`` builds one.

    Attributes
    ----------
    estimate : Estimate
        The rates, the number of wrong labels and each label's posterior.
    files : list of str
        The names of the files that were written when it was last saved.
    """

    def __init__(
        self, inputs: Inputs, estimate: Estimate, checksum: str | None, model: BaseEstimator | None = None
    ) -> None:
        self.estimate, self._inputs, self._request = estimate, inputs, inputs.request
        self._checksum, self._classifier = checksum, model  # the report's bounds are for the model
        self.files: list[str] = []

    @cached_property
    def suspects(self) -> pd.DataFrame:
        """The lines of label_errors.csv, likeliest first. ``row`` is a position, counted from 0."""
        errors = list_suspects(self.estimate, self._request.min_probability)
        return fixes_table(errors, self._inputs.dataset, self._inputs.texts)

    @cached_property
    def slices(self) -> pd.DataFrame:
        """The lines of slices.csv: the share of wrong labels in each slice of the columns ``by``."""
        return slice_errors(self.estimate, self._inputs.dataset.by, self._inputs.Y_if_needed(self.estimate))

    @cached_property
    def found_slices(self) -> pd.DataFrame:
        """The lines of found_slices.csv: where verified rows confirm that errors gather."""
        inputs = self._inputs
        columns = inputs.plain_columns if self.estimate.n_sampled_rows else None
        return find_slices(self.estimate, columns, inputs.texts, inputs.Y_if_needed(self.estimate))

    @cached_property
    def gate(self) -> Gate | None:
        """Whether it ``passed`` the limit ``fail_above``, and the ``reason``. None without a limit."""
        limit = self._request.fail_above
        return None if limit is None else check_gate(self.estimate, self.slices, limit)

    @property
    def to_check(self) -> pd.DataFrame:
        """The lines of to_check.csv. Label some from the top, and pass the frame as ``verified``."""
        return self._sample[0]

    @cached_property
    def copies(self) -> pd.DataFrame:
        """The lines of copies.csv: the copies of a text or picture whose labels differ."""
        labels, groups = self._inputs.dataset.labels, self._inputs.copies
        return copies_table(range(labels.shape[0]) if groups is None else groups, labels, self._inputs.texts)

    @cached_property
    def consensus(self) -> pd.DataFrame | None:
        """The lines of consensus.csv: each row's likeliest labels. None without votes."""
        votes = self._inputs.dataset.votes
        return None if votes is None else consensus_table(self.estimate, votes, self._inputs.texts)

    def save(self, folder: PathLike) -> None:
        """Write all that ``noisyml audit`` writes, or nothing. ``noisyml review`` then works on the folder.

        A frame is kept there as it was audited, as data.parquet, or under the next free number.

        Parameters
        ----------
        folder : path
            It is made if need be. Sheets with answers in it are kept.
        """
        with in_keywords():
            request = self._request
            if isinstance(request.data, Path) and self._checksum not in (None, data_checksum(request.data)):
                raise ValueError(f"{request.data} has changed since it was audited. Audit it again.")
            out = check_folder(folder, request)
            if (out / SHEET).exists() and self._inputs.verified is None:
                note(
                    f"{SHEET} holds answers that this audit has not seen. Audit with ",
                    Option("out"),
                    " to use them.",
                )
            self._write(out)

    def _write(self, out: Path, *, for_review: bool = False) -> None:
        """``for_review``, to_check.csv is left alone. Of several processes, one writes."""
        inputs, estimate = self._inputs, self.estimate
        if not inputs.source.team.writes:
            return
        shown, out = out, real_path(out)  # so that earlier sheets are found, however the folder is spelled
        outdated = [*OPTIONAL, *[SAMPLE] * (not for_review and not _has_answers(out / SAMPLE))]
        with (
            progress.task("Writing the report"),
            protecting(inputs.request.files),
            all_or_none(out, backed_up=[ERRORS], outdated=outdated * (out / AUDIT_FILE).exists()) as drafts,
        ):
            if not for_review:
                refuse_during_review(out)
            tables = {
                ERRORS: self.suspects,
                RATES: estimate.rates,
                MIX_UPS: estimate.mix_ups if estimate.is_one_class else None,
                ANNOTATORS: estimate.annotators,
                CONSENSUS: self.consensus,
                SLICES: self.slices if len(self.slices) else None,
                FOUND_SLICES: self.found_slices if len(self.found_slices) else None,
                COPIES: self.copies if self._n_copies else None,
            }
            if not for_review and (name := self._sheet_name(out)):
                tables[name] = self.to_check
            for name, table in tables.items():
                if table is not None:
                    write_table(table, drafts / name)
            write_report(
                estimate,
                estimate.labels,
                drafts / REPORT,
                texts=inputs.texts,
                classifier=self._classifier,
                X=inputs.X,
                thumbnail=self._thumbnail,
                copies=inputs.copies,
                cost=self._cost,
                slices=self.slices,
                found_slices=self.found_slices,
                name=inputs.name,
                folder=shown,
                gate=None if self.gate is None else self.gate.reason,
            )
            save_audit(self._record(out, drafts), drafts, home=out)
            _keep_review(inputs.request, out, drafts)
            files = sorted(file.name for file in drafts.iterdir())
        self.files = files

    def describe(self) -> dict[str, Any]:
        """What ``noisyml audit --json`` prints, with tables as frames."""
        inputs, estimate = self._inputs, self.estimate
        is_drawn = not self.files or any(name.startswith(Path(SAMPLE).stem) for name in self.files)
        return {
            **inputs.describe(),
            "noise": estimate.noise_name,
            "rates": estimate.rates,
            "notes": estimate.notes(),
            "headline": estimate.headline(),
            "witness": describe_witness(estimate),
            "labels": estimate.n_labels,
            "errors": estimate.errors._asdict(),
            "looks_clean": estimate.looks_clean,
            "disagreements": estimate.disagreements,
            "sampled_rows": estimate.n_sampled_rows,
            "uncovered_rows": int(estimate.uncovered_rows.sum()),
            "unlike_random": estimate.unlike_random,
            "rows_needed": self._rows_needed,
            "mix_ups": estimate.mix_ups,
            "tag_groups": estimate.tag_groups,
            "groups_value": groups_value(estimate),
            "group_links": estimate.group_links,
            "slices": self.slices,
            "found_slices": self.found_slices,
            "gate": self.gate and asdict(self.gate),
            "annotators": estimate.annotators,
            "opinions": estimate.opinions,
            "cost": None if self._cost is None else _describe_cost(self._cost),
            "label_errors": len(self.suspects),
            "first_suspects": shown_suspects(self.suspects.head(FIRST_SUSPECTS)),
            "rows_to_check": self._sample[1] if is_drawn else 0,
            "files": self.files,
            "check": PLANNED if self._is_planned else RANDOM,
            "differing_copies": self._n_copies,
            "suggests_encoder": self._suggests_encoder,
        }

    def __repr__(self) -> str:
        return self._overview.as_text()

    def _repr_html_(self) -> str:
        return self._overview.as_html(self._thumbnail)

    @cached_property
    def _cost(self) -> RateCost | None:
        """That of deciding with estimated rates, which nobody does with votes or known rates."""
        estimate = self.estimate
        is_decided = has_sensitivity(estimate) and estimate.proba is not None and estimate.method != "known"
        return rate_cost(estimate) if is_decided else None

    @property
    def _overview(self) -> Overview:
        hints = [ENCODER_HINT] * self._suggests_encoder + [BLANK_CLASSES_HINT] * self._inputs.may_have_classes
        findings = [*([self.gate.reason] if self.gate else []), *self.found_slices["sentence"]]
        return Overview(self.estimate, self.suspects, hints, self.slices, findings)

    @property
    def _suggests_encoder(self) -> bool:
        """Whether our own classifier had only the words of some texts."""
        featurizer = self._inputs.featurizer
        has_texts = featurizer is not None and bool(featurizer.text_columns_)
        return has_texts and self._request.encoder is None and self._request.proba is None

    @property
    def _rows_needed(self) -> int:
        """The number of rows to check that the headline names."""
        return 0 if self.estimate.looks_clean else self.estimate.rows_to_check

    @property
    def _n_copies(self) -> int:
        return 0 if self._inputs.copies is None else len(self.copies)

    @property
    def _is_planned(self) -> bool:
        """Answers to a plan are followed by another plan, since a random sheet cannot carry them."""
        verified = self._inputs.verified
        follows_plan = verified is not None and isinstance(verified.sampling, ReviewPlan)
        return self._request.check == PLANNED or follows_plan

    @cached_property
    def _sample(self) -> tuple[pd.DataFrame, int]:
        """The sheet and its number of new rows: by default what the headline or single rates ask for."""
        inputs, estimate, size = self._inputs, self.estimate, self._request.check_rows
        if size is None:
            size = max(self._rows_needed, sample_size(estimate, inputs.dataset.labels))
            if self._is_planned and len(self.slices):
                size = max(
                    size, min(ROWS_PER_SLICE * int(self.slices["column"].value_counts().max()), MOST_ROWS)
                )
        seed, plan = inputs.request.seed, None
        if self._is_planned and size:
            plan = plan_review(
                estimate, inputs.dataset.votes or estimate.labels, size, seed, by=inputs.dataset.by
            )
        verified = inputs.verified
        if verified is not None and estimate.unlike_random:  # they must not head a random sheet
            verified = replace(verified, sampling="selected")
        return check_sheet(inputs.dataset, inputs.texts, size, seed, verified, plan)

    def _sheet_name(self, out: Path) -> str | None:
        """Never that of a sheet with answers; and a further sheet is written only if its size is given."""
        if self._request.check_rows == 0:
            return None
        free = (file for file in numbered_names(out / SAMPLE) if not _has_answers(file))
        name = next(free).name
        if name == SAMPLE or self._request.check_rows is not None:
            return name
        if self._inputs.verified is None:
            remedy = Message("To use them, pass it as ", Option("verified"), ".")
            note(f"{SAMPLE} holds answers and was left as it is. ", remedy)
        return None

    def _thumbnail(self, row: int) -> str | None:
        """One that cannot be shown is left out: with the user's own probabilities, none had to be read."""
        with suppress(ValueError):
            if (picture := self._inputs.picture(row)) is not None:
                return thumbnail_uri(picture, THUMBNAIL_SIZE)
        return None

    def _record(self, out: Path, drafts: Path) -> Audit:
        """All that ``reopen`` needs, with every file as a Path. The frames that it needs become files."""
        inputs = self._inputs
        options, reading = dict(vars(inputs.request)), dict(inputs.request.reading)
        for name in ("data", "verified"):
            if isinstance(options[name], pa.Table):
                options[name] = _keep_frame(options[name], out / f"{name}.parquet", drafts)
        for name in ("proba", "noise"):  # the estimate holds them
            options[name] = options[name] if isinstance(options[name], str | Path) else None
        data, labels = options.pop("data"), reading.get("labels")
        if inputs.source.format in ("arff", "matrix") and isinstance(labels, str):  # it may name a file
            reading["labels"] = Path(labels) if os.path.isfile(os.path.expanduser(labels)) else labels
        columns = {"text_columns": inputs.text_columns, "feature_columns": inputs.feature_columns}
        options |= {"reading": reading} | columns
        checksum = self._checksum or data_checksum(drafts / data.name)
        return Audit(self.estimate, data, checksum, options, inputs.copies)


def _has_answers(sheet: Path) -> bool:
    return sheet.exists() and is_filled_in(sheet)


def _describe_cost(cost: RateCost) -> dict[str, Any]:
    return {
        "loss": cost.loss,
        "likely": cost.likely,
        "at_most": None if cost.says_nothing else cost.at_most,
        "tags": cost.leading_tags,
        "summary": cost.summary(),
    }


def _keep_frame(table: pa.Table, place: Path, drafts: Path) -> Path:
    """Draft it under the first of the numbered names that is free, or that holds these very bytes."""
    import pyarrow.parquet as pq

    pq.write_table(table, draft := drafts / place.name)
    checksum = data_checksum(draft)
    place = next(
        name
        for name in numbered_names(place)
        if not name.exists() or (name.is_file() and data_checksum(name) == checksum)
    )
    draft.rename(drafts / place.name)
    return place


def check_folder(folder: PathLike, request: Request) -> Path:
    """The folder's path, once it is known that an audit can be written there without harm to an input."""
    with errors_starting_with("The folder: "):
        out = path(folder)
    check_output(out, request.files, folder=True)
    finish_interrupted(out)
    refuse_during_review(real_path(out))
    for name in (REPORT, RATES, AUDIT_FILE):
        check_output(out / name, request.files)
    for name in (SAMPLE, *OPTIONAL):  # one that is open in a spreadsheet would fail the audit at its end
        if (out / name).is_file() and not (name == SAMPLE and _has_answers(out / name)):
            check_output(out / name)
    check_output(out / ERRORS, replace(request, verified=None).files)  # _keep_review copies a verified one
    return out


def _keep_review(request: Request, out: Path, drafts: Path) -> None:
    """Keep an earlier label_errors.csv under another name, if someone has worked on it."""
    earlier = out / ERRORS
    if earlier.exists() and (
        is_reviewed(earlier) or (isinstance(request.verified, Path) and earlier.samefile(request.verified))
    ):
        *_, free = numbered_names(out / REVIEWED)
        shutil.copy2(earlier, drafts / free.name)
        note(f"The earlier {ERRORS} was reviewed, and is kept as {free.name}.")
