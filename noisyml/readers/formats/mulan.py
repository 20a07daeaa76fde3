"""Read multi-label ARFF files, whose labels are named by Mulan's XML file or counted by MEKA's ``-C``."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from defusedxml import DefusedXmlException, ElementTree
from scipy import sparse

from noisyml._base.messages import Option, message_of, note, refusal
from noisyml.labels.matrix import cell_value
from noisyml.labels.names import find_names, name_some
from noisyml.readers import limits
from noisyml.readers.dataset import Dataset, build_dataset
from noisyml.readers.files import read_text
from noisyml.readers.formats.arff import Arff, parse_arff
from noisyml.readers.roles.columns import Names, assign_roles, select_columns
from noisyml.readers.roles.copies import warn_of_copies
from noisyml.readers.roles.label_options import LabelOptions
from noisyml.readers.roles.plan import Columns, check_id
from noisyml.readers.roles.selection import Where, parse_where, select_rows
from noisyml.readers.table import Table


def read_arff(
    path: Path,
    labels: Names | int | Path | None,
    options: LabelOptions,
    encoding: str | None,
    where: Where | None,
    merge_rows: bool,
    columns: Columns,
) -> Dataset:
    """Read an ARFF file. X is sparse if the rows are and all features are numbers."""
    arff = parse_arff(read_text(path, encoding))
    positions = {attribute.name: at for at, attribute in enumerate(arff.attributes)}
    conditions = parse_where(where, list(positions))
    filters = [condition.column for condition in conditions]
    constant = [condition.column for condition in conditions if condition.leaves_one_value]
    label_names = _label_names(arff, list(positions), path, labels)
    roles = assign_roles(list(positions), labels=label_names, not_features=constant, **columns)  # type: ignore[arg-type]
    check_id(roles, merge_rows)
    _warn_about_omitted_ones(arff, path)
    features = [positions[name] for name in roles.features]
    stays_sparse = arff.has_sparse_rows and not (
        roles.text or roles.categories or merge_rows or roles.annotator
    )
    stays_sparse &= all(arff.attributes[at].is_number for at in features)
    dense = replace(roles, features=[]) if stays_sparse else roles
    names = list(
        filter(None, (*dense.labels, *dense.features, dense.id, dense.fold_by, dense.annotator, *filters))
    )
    limits.CELLS.check(len(arff.lines) * len(names))
    frame = pd.DataFrame(
        {name: _column(arff, positions[name]) for name in names}, index=range(len(arff.lines))
    )
    for name in set(dense.features) - {*roles.text, *roles.categories}:
        if (attribute := arff.attributes[positions[name]]).date_pattern is not None:
            frame[name] = pd.Series(list(map(attribute.to_date, frame[name])), dtype=object)
    table = select_rows(Table(frame, arff.lines, path, "arff"), conditions)
    dataset = build_dataset(table, dense, options, merge_rows, len(frame))
    kinds = {name: "filter" if name in filters else "unused" for name in positions} | dict(
        dataset.column_kinds
    )
    if stays_sparse:
        X = _sparse_features(arff, features)
        dataset = replace(
            dataset, X=X if table.records is None else X[table.records], feature_names=roles.features
        )
        kinds |= dict.fromkeys(roles.features, "numbers")
    warn_of_copies(dataset, path.name)
    return replace(dataset, column_kinds=kinds)


def _column(arff: Arff, at: int) -> np.ndarray | pd.Categorical | pd.Series:
    return arff.attributes[at].decode(arff.stored[:, at].toarray().ravel())


def _sparse_features(arff: Arff, features: list[int]) -> sparse.csr_matrix:
    """The stored numbers are the values, except in attributes that declare 1 before 0."""
    X = arff.stored[:, features]
    flipped = [at for at, column in enumerate(features) if arff.attributes[column].codes.get("1") == 0]
    if flipped:
        limits.CELLS.check(X.shape[0] * len(flipped))
        X = X.tolil()
        X[:, flipped] = 1 - X[:, flipped].toarray()
    X = X.tocsr()
    X.eliminate_zeros()
    return X


def _warn_about_omitted_ones(arff: Arff, path: Path) -> None:
    written = np.diff(arff.stored.indptr)
    names = [
        attribute.name
        for attribute, count in zip(arff.attributes, written, strict=True)
        if count < len(arff.lines)
        and len(attribute.codes) == 2
        and cell_value(next(iter(attribute.codes))) == 1
    ]
    if names:
        note(
            f"{path.name}: {name_some(names)} declares 1 before 0, so a value omitted from a sparse row is "
            "read as 1, as in Weka. If omitted means absent, declare {0,1}."
        )


def _label_names(arff: Arff, names: list[str], path: Path, labels: Names | int | Path | None) -> list[str]:
    """The label attributes, from the user's option, the relation's name or the XML file beside the data."""
    if labels is None:
        return _declared_labels(arff, names, path)
    if isinstance(labels, str) and labels not in names and re.fullmatch(r"-?\d+", labels):
        labels = int(labels)
    if isinstance(labels, int):
        if not 0 < abs(labels) < len(names):
            raise refusal(
                f"{labels} labels do not fit {len(names)} attributes. Correct -C or ", Option("labels"), "."
            )
        return names[:labels] if labels > 0 else names[labels:]
    if isinstance(labels, Path) or (isinstance(labels, str) and labels.lower().endswith(".xml")):
        return _names_from_xml(Path(labels), names)
    return select_columns(labels, names, "labels")


def _declared_labels(arff: Arff, names: list[str], path: Path) -> list[str]:
    """The XML file names the labels, and so outranks the count in the header, which edits leave stale."""
    stem = re.sub(r"\.arff(\.\w+)?$", "", path.name, flags=re.IGNORECASE)
    xml = _find_xml(path, stem)
    # Weka appends each filter that it applied to the relation's name, with options that may be called -C too.
    stated = re.search(r"-C\s*(-?\d+)", arff.relation.partition("-weka.filters")[0])
    if stated is None:
        if xml is None:
            raise refusal(
                "Nothing says which attributes are labels: the relation's name has no -C, and there is no "
                f"{stem}.xml. Set ",
                Option("labels"),
                " to their names, to an XML file, or to their number (6 for the first six, -6 for the last "
                "six).",
            )
        return _names_from_xml(xml, names)
    count = int(stated[1])
    if xml is None:
        return _label_names(arff, names, path, count)
    try:
        listed = _names_from_xml(xml, names)
    except ValueError as error:
        note(f"{path.name}: the labels are those of the header's -C {count}, since ", message_of(error))
        return _label_names(arff, names, path, count)
    if listed != (counted := names[:count] if count >= 0 else names[count:]):
        note(
            f"{path.name}: the header's -C {count} makes {name_some(counted)} the labels, but {xml.name} "
            f"lists {name_some(listed)}. The XML file is followed; to follow the header, set ",
            Option("labels"),
            f" to {count}.",
        )
    return listed


def _find_xml(path: Path, stem: str) -> Path | None:
    stems = (stem, re.sub(r"[-_.](train|test|tra|tst|valid|val|dev)[-_]?\d*$", "", stem, flags=re.IGNORECASE))
    wanted = [f"{each}.xml".casefold() for each in stems]
    found = [file for file in sorted(path.parent.glob("*.[xX][mM][lL]")) if file.name.casefold() in wanted]
    return min(found, key=lambda file: wanted.index(file.name.casefold()), default=None)


def _names_from_xml(path: Path, names: list[str]) -> list[str]:
    """The attributes that the file lists, at any depth, in the order of the data."""
    limits.XML_BYTES.check(path.stat().st_size, path.name)
    try:
        elements = ElementTree.parse(path).getroot().iter()
    except (ElementTree.ParseError, DefusedXmlException, LookupError) as error:
        raise refusal(
            f"{path.name} is not plain XML ({error}). Correct it, or set ", Option("labels"), "."
        ) from None
    listed = [element.get("name", "") for element in elements if element.tag.rpartition("}")[2] == "label"]
    found = find_names(listed, names)
    if unmatched := [name for name, at in zip(listed, found, strict=True) if at is None]:
        raise ValueError(
            f"{path.name} lists {name_some(unmatched)}, which is no attribute. Use this data's XML file."
        )
    if not listed:
        raise refusal(f'{path.name} has no <label name="...">. Add them, or set ', Option("labels"), ".")
    return [names[at] for at in sorted({at for at in found if at is not None})]
