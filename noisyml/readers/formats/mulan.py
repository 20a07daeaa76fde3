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
from noisyml.readers.build import build_dataset
from noisyml.readers.columns import Names, select_columns
from noisyml.readers.dataset import Dataset
from noisyml.readers.files import read_text
from noisyml.readers.formats.arff import Arff, parse_arff
from noisyml.readers.options import ReadOptions
from noisyml.readers.roles.assign import assign_roles
from noisyml.readers.steps import apply_steps
from noisyml.readers.steps.where import parse_where
from noisyml.readers.table import Table


def read_arff(path: Path, options: ReadOptions) -> Dataset:
    """Read an ARFF file. X is sparse if the rows are and all features are numbers.

    Such features may be too many for a table. So the roles come first, and only the other columns make one.
    """
    arff = parse_arff(read_text(path, options.encoding))
    positions = {attribute.name: at for at, attribute in enumerate(arff.attributes)}
    conditions = parse_where(options.where, list(positions))
    options = replace(options, labels=_label_names(arff, list(positions), path, options.labels))
    roles = assign_roles(
        list(positions), options, [each.column for each in conditions if each.leaves_one_value]
    )
    _warn_about_omitted_ones(arff, path)
    features = [positions[name] for name in roles.features]
    needs_table = roles.text or roles.categories or options.merge_rows or roles.annotator or roles.answer
    stays_sparse = (
        arff.has_sparse_rows and not needs_table and all(arff.attributes[at].is_number for at in features)
    )
    dense = replace(roles, features=[]) if stays_sparse else roles
    keys = filter(
        None,
        (
            roles.id,
            roles.fold_by,
            roles.annotator,
            roles.answer,
            roles.verified,
            *(each.column for each in conditions),
        ),
    )
    used = {
        name: positions[name] for name in (*dense.labels, *dense.features, *dense.opinions, *dense.by, *keys)
    }
    limits.CELLS.check(len(arff.lines) * len(used))
    cells = {
        name: arff.attributes[at].decode(arff.stored[:, at].toarray().ravel()) for name, at in used.items()
    }
    for name in set(dense.features) - {*roles.text, *roles.categories}:
        if (attribute := arff.attributes[positions[name]]).date_pattern is not None:
            cells[name] = pd.Series(list(map(attribute.to_date, cells[name])), dtype=object)
    table = Table(pd.DataFrame(cells, index=range(len(arff.lines))), arff.lines, path, "arff")
    table, options = apply_steps(table, options)
    dataset = build_dataset(table, dense, options, len(arff.lines))
    kinds = dict.fromkeys(positions, "unused") | dict(dataset.column_kinds)
    if stays_sparse:
        X = _sparse_features(arff, features)
        X = X if table.records is None else X[table.records]
        dataset = replace(dataset, X=X, feature_names=roles.features)
        kinds |= dict.fromkeys(roles.features, "numbers")
    return replace(dataset, column_kinds=kinds)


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
    omitting = (arff.attributes[at] for at in np.flatnonzero(np.diff(arff.stored.indptr) < len(arff.lines)))
    binary = (attribute for attribute in omitting if len(attribute.codes) == 2)
    if names := [attribute.name for attribute in binary if cell_value(next(iter(attribute.codes))) == 1]:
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
