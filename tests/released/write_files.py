"""Write, with a release, the files that every later one must open, and beside them what it made of each.

Run it once per release, at that commit. Audits hold their data's full path, so write into a neutral folder:
``python tests/released/write_files.py /tmp/pets && mv /tmp/pets tests/released/COMMIT``.
"""

import argparse
import inspect
import io
import json
import pkgutil
import re
import shutil
import sys
import tempfile
from contextlib import ExitStack, redirect_stdout
from dataclasses import asdict, is_dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import noisyml
from noisyml import NCOC, STSN, NoisyClassifier, NoisyMulticlassClassifier, load, read_dataset, save
from noisyml.cli import main
from noisyml.cli.parser import build_parser
from noisyml.cpe import MLP
from noisyml.partial import PASE
from noisyml.review import read_verified
from noisyml.server.session import Review
from noisyml.storage import load_audit

N_PETS, N_ROWS = 720, 240  # the file of classes has all pets, so that its slips show; the others fewer
N_SHOWN, N_ANSWERED = 12, 80
TAGS, CLASSES = ["cat", "dog", "wet"], ["cat", "dog", "fox"]
COMMANDS = ["audit", "bounds", "compare", "demo", "evaluate", "fit", "fix", "predict", "review"]
SOUNDS = ["purrs", "barks", "yips"]
COLUMNS = {"id": "id", "labels": "tags", "text": "text", "features": "size,place,born,fed"}
# Each kind's data file, and the options with which it is audited and fitted.
KINDS = {
    "tags": ("tags.csv", []),
    "groups": ("tags.csv", ["--groups", "cat,dog"]),
    "classes": ("classes.csv", ["--noise", "classes"]),
    "tag-votes": ("tag-votes.csv", []),
    "class-votes": ("class-votes.csv", ["--noise", "classes"]),
}
VARIANTS = {
    "tags": {
        **{loss: ["--loss", loss] for loss in ("f1", "macro_f1")},
        **{name: ["--method", name] for name in ("forward", "ncefp", "ncoc", "ccmn", "uncorrected")},
        **{name: ["--method", name] for name in ("fpml", "parvls", "verified-only")},
        "ccn": ["--noise", "ccn"],
    },
    "groups": {"group": ["--noise", "group"]},
}


def run(*arguments):
    with redirect_stdout(io.StringIO()) as printed:
        assert main([*map(str, arguments), "--json"]) == 0, arguments
    return json.loads(printed.getvalue())


def reading(kind):
    return COLUMNS | ({"annotator": "who"} if kind.endswith("votes") else {})


def reading_flags(kind):
    return [part for name, value in reading(kind).items() for part in (f"--{name}", value)]


def as_json(value):
    """Numbers, arrays and tables as plain JSON. Of an array with a line per row, some lines and the sums."""
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("list")
    if isinstance(value, np.ndarray) and len(value) >= N_ROWS:
        value = {"first": value[:N_SHOWN], "mean": np.nanmean(value, axis=0, dtype=float)}
    if isinstance(value, dict):
        return {str(name): as_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [as_json(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return (None if np.isnan(value) else round(value, 6)) if isinstance(value, float) else value


def estimate_figures(estimate):
    names = "tags n_rows method level rates errors posterior proba mix_ups annotators confusion class_sizes"
    figures = {name: value for name in names.split() if (value := getattr(estimate, name, None)) is not None}
    if (votes := getattr(estimate, "votes", None)) is not None:
        names = "posterior tags confused_pairs vote_gain weights targets"
        figures["votes"] = {name: getattr(votes, name) for name in names.split()}
    return as_json(figures | {"conf_int": estimate.conf_int(0.8)})


def model_figures(path, rows):
    model = load(path)
    scores = {name for name in ("decision_function", "predict_proba") if hasattr(model, name)}
    figures = {name: np.asarray(getattr(model, name)(rows)) for name in sorted(scores)}
    estimate = getattr(model[-1] if hasattr(model, "steps") else model, "estimate_", None)
    return as_json(figures | {"predict": model.predict(rows).tolist()[: 4 * N_SHOWN]}) | {
        "estimate": None if estimate is None else estimate_figures(estimate)
    }


def sheet_figures(path, data, kind):
    """What a sheet reads as, and the lines that ``fix`` changes by it."""
    dataset = read_dataset(data, **reading(kind))
    verified = read_verified(path, dataset, dataset.texts)
    cells = np.where(verified.cells.known, verified.cells.values.astype(int).astype(str), "?")
    figures = {
        "answers": {str(row): "".join(cells[row]) for row in verified.rows},
        "sampling": verified.sampling if isinstance(verified.sampling, str) else asdict(verified.sampling),
        "is_of_earlier_labels": verified.as_drawn is not None,
    }
    if "annotator" not in reading(kind) and data.name != "fixed.csv":
        with tempfile.TemporaryDirectory() as folder:
            run(
                "fix",
                data,
                *reading_flags(kind),
                "--fixes",
                path,
                "--out",
                fixed := Path(folder, "fixed.csv"),
            )
            lines = zip(data.read_text().splitlines(), fixed.read_text().splitlines(), strict=True)
        figures["fixed"] = [f"{new.split(',')[0]} {new.split(',')[-1]}" for old, new in lines if old != new]
    return as_json(figures)


def review_figures(folder, learns=True):
    """Where the review page resumes, and what it shows beside the row."""
    with ExitStack() as cleanup:
        review = Review(folder, cleanup)
        if learns:
            review.learn()
        views = {mode: review.view(mode) for mode in ("measure", "suspects")}
        return as_json(
            {
                "done": {mode: view["n_done"] for mode, view in views.items()},
                "next_row": views["measure"]["card"]["row"],
                "progress": review.progress(),
            }
        )


def write_data(folder):
    """Write pets whose labels are partly wrong. Return each file's true labels."""
    rng = np.random.default_rng(0)
    animal, is_wet = rng.integers(3, size=N_PETS), rng.random(N_PETS) < 0.5
    words = [rng.choice(["an old", "a fat", "a shy", "my", "a red"], N_PETS), np.array(SOUNDS)[animal]]
    words.append(rng.choice(["a lot", "at me", "a bit", "now", "too"], N_PETS))
    table = pd.DataFrame(
        {
            "id": [f"p{number}" for number in range(N_PETS)],
            "text": [" ".join(row) for row in zip(*words, strict=True)],
            "size": (animal + rng.normal(scale=0.25, size=N_PETS)).round(2),
            "place": np.where(is_wet, "pond", "sofa"),
            "born": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=N_PETS), "D"),
            "fed": [f"{percent}%" for percent in rng.integers(100, size=N_PETS)],
        }
    )

    def classes():
        return np.array(CLASSES)[np.where(rng.random(N_PETS) < 0.2, (animal + 1) % 3, animal)]

    def tags():
        is_dog, wet = (true ^ (rng.random(N_PETS) < 0.15) for true in (animal > 0, is_wet))
        return np.char.add(np.array(TAGS)[is_dog.astype(int)], np.where(wet, ";wet", ""))

    def votes(labels):
        rounds = [table.assign(who=np.char.add(who, rng.choice(["1", "2"], N_PETS))) for who in "abc"]
        return pd.concat([lines.assign(tags=labels())[:N_ROWS] for lines in rounds])[: -N_ROWS // 2]

    files = {"tags": table.assign(tags=tags())[:N_ROWS], "classes": table.assign(tags=classes())}
    for name, lines in (files | {"tag-votes": votes(tags), "class-votes": votes(classes)}).items():
        lines.to_csv(folder / f"{name}.csv", index=False)
    return (
        pd.DataFrame(np.column_stack([animal == 0, animal > 0, is_wet]).astype(int), columns=TAGS),
        pd.DataFrame(np.eye(3, dtype=int)[animal], columns=CLASSES),
    )


def answer_sheet(source, truth, path, *, as_lists):
    """Answer the first rows, but for one: with their tags in one cell, or under each tag."""
    sheet = pd.read_csv(source, dtype=str, keep_default_na=False)
    lines = np.delete(np.arange(N_ANSWERED), 7)
    true = truth.iloc[sheet["row"][lines].astype(int)]
    if as_lists:
        sheet.loc[lines, "true_tags"] = ["; ".join(truth.columns[row == 1]) for row in true.to_numpy()]
    else:
        sheet.loc[lines, truth.columns] = true.astype(str).to_numpy()
    sheet.to_csv(path, index=False)


def mark_errors(source, path):
    sheet = pd.read_csv(source, dtype=str, keep_default_na=False)[:N_SHOWN]
    sheet.assign(accept=np.where(sheet.index % 3 == 1, "no", "")).to_csv(path, index=False)


def answer_on_page(folder, truth):
    with ExitStack() as cleanup:
        review = Review(folder, cleanup)
        for mode, n_rows in (("suspects", 5), ("measure", N_ANSWERED)):
            for place in range(n_rows):
                row = review.view(mode)["card"]["row"]
                on, unsure = ([], [0, 1, 2]) if place == 3 else (np.flatnonzero(truth.iloc[row]).tolist(), [])
                review.answer(mode, row, {"on": on, "unsure": unsure}, None)
        if list(truth) == TAGS:  # of classes with ids, f5138a5 cannot update the report
            review.update_report()


def write_kind(home, kind, truth):
    """Audits, sheets and models of one kind. Return the figures of each, by its path from ``home``."""
    folder, data, options = home / kind, home / KINDS[kind][0], [*reading_flags(kind), *KINDS[kind][1]]
    answered, marked, page = folder / "answered.csv", folder / "marked.csv", folder / "reviewed/review.csv"
    check = ["--check-rows", 100, "--check", "random" if kind == "groups" else "planned"]
    run("audit", data, *options, *check, "--min-probability", 0.3, "--out", folder / "plain")
    answer_sheet(folder / "plain/to_check.csv", truth, answered, as_lists=kind in ("tags", "classes"))
    if kind != "class-votes":  # f5138a5 refuses its own list where classes tie in votes
        mark_errors(folder / "plain/label_errors.csv", marked)
    run("audit", data, *options, "--verified", answered, "--check-rows", 0, "--out", folder / "verified")
    shutil.copytree(folder / "plain", page.parent)
    answer_on_page(page.parent, truth)
    fits = {"plain": (data, []), "verified": (data, ["--verified", answered])}
    sheets = {sheet: sheet_figures(sheet, data, kind) for sheet in (answered, marked, page) if sheet.exists()}
    if "annotator" not in reading(kind):
        run("fix", data, *reading_flags(kind), "--fixes", page, "--out", fixed := folder / "fixed.csv")
        run("audit", fixed, *options, "--verified", page, "--check-rows", 0, "--out", folder / "fixed")
        sheets[fixed] = sheet_figures(page, fixed, kind)
        fits["fixed"] = (fixed, ["--verified", page])
    if kind == "tags":
        rates = folder / "verified/rates.csv"
        run("audit", data, *options, "--noise", rates, "--check-rows", 0, "--out", folder / "known")
        random = ["--verified", answered.with_name("random.csv")]
        run("audit", data, *options, "--check-rows", 100, "--out", folder / "unused")
        answer_sheet(folder / "unused/to_check.csv", truth, random[1], as_lists=False)
        shutil.rmtree(folder / "unused")
        sheets[random[1]] = sheet_figures(random[1], data, kind)
        fits["macro_f1-plain"] = (data, ["--loss", "macro_f1"])
    for name, flags in VARIANTS.get(kind, {}).items():
        fits[name] = (data, flags + (random if kind == "tags" else []))
    figures = dict(sheets)
    for name, (rows, flags) in fits.items():
        run("fit", rows, *options, *flags, "--out", path := folder / f"{name}.noisyml")
        figures[path] = model_figures(path, read_dataset(data, **reading(kind)).X)
        if name in ("plain", "verified"):
            scored = [*reading_flags(kind), *flags]
            figures[path]["evaluate"] = as_json(run("evaluate", path, data, *scored)["scores"])
    for path in folder.glob("*/audit.noisyml"):
        figures[path] = estimate_figures(load_audit(path).estimate)
        if "classes" not in KINDS[kind][1]:
            figures[path]["bounds"] = as_json(
                [line["total"] for line in run("bounds", path.parent)["bounds"]]
            )
        for other in path.parent.iterdir():
            if other.name not in ("audit.noisyml", "rates.csv", "review.csv", "review-plan.npz"):
                other.unlink()
    figures[page.parent] = review_figures(page.parent)
    return {path.relative_to(home).as_posix(): entry for path, entry in sorted(figures.items())}


def numbers(home):
    pets = pd.read_csv(home / "classes.csv")
    return pd.DataFrame({"size": pets["size"], "in_pond": (pets["place"] == "pond").astype(float)})


def write_from_python(home):
    """Models without a Featurizer, with the parts that no command puts into one."""
    (home / "python").mkdir()
    X, rng = numbers(home), np.random.default_rng(0)
    Y = (X > [0.5, 0.5]).set_axis(["big", "wet"], axis=1) ^ (rng.random(X.shape) < 0.15)
    one_of_two = np.eye(2, dtype=int)[Y["big"].astype(int)]
    verified = np.where(np.arange(len(X))[:, None] < N_ANSWERED, Y & (X > 0.5).to_numpy(), np.nan)
    models = {
        "recalibrated": NoisyClassifier(random_state=0).fit(X, Y),
        "stsn": NCOC(noise=STSN([[0, 1]], 0.15), cpe=MLP((4,), max_epochs=3), random_state=0).fit(
            X, one_of_two
        ),
        "pase": PASE(max_epochs=2, random_state=0).fit(X, Y, verified),
        "classes": NoisyMulticlassClassifier(random_state=0).fit(X, Y["big"] * 10 + Y["wet"]),
    }
    for name, model in models.items():
        save(model, home / f"python/{name}.noisyml")
    return {f"python/{name}.noisyml": model_figures(home / f"python/{name}.noisyml", X) for name in models}


def flags_of(command):
    """A command's flags, and under "1", "2", … its positional arguments."""
    [chooser] = (part for part in build_parser()._actions if isinstance(part, argparse._SubParsersAction))
    actions = chooser.choices[command]._actions
    positional = [action for action in actions if not action.option_strings]
    return {
        flag: {
            "values": action.nargs,
            "default": repr(action.default),
            "required": action.required,
            "choices": None if action.choices is None else sorted(action.choices),
        }
        for action in actions
        for flag in action.option_strings or [str(positional.index(action) + 1)]
    }


def arguments(function):
    """[name, kind, default] of each argument, in order. The default is None where one must be passed."""
    return [
        [name, argument.kind.name, None if argument.default is argument.empty else repr(argument.default)]
        for name, argument in inspect.signature(function).parameters.items()
    ]


def parameters_of(value):
    """The ``arguments`` of a function or an estimator. Nobody calls the class of a result."""
    is_result = (
        is_dataclass(value)
        and not value.__module__.startswith("noisyml.noise")
        and not hasattr(value, "get_params")
    )
    if is_result or not (inspect.isroutine(value) or inspect.isclass(value)):
        return []
    return arguments(value)


def exported_names():
    """Each name in an ``__all__``, and each public member of its class, with its parameters."""
    found = pkgutil.walk_packages(noisyml.__path__, "noisyml.")
    names = {}
    for package in ["noisyml", *(module.name for module in found if module.ispkg)]:
        for name in getattr(pkgutil.resolve_name(package), "__all__", ()):
            value = pkgutil.resolve_name(f"{package}.{name}")
            names[f"{package}.{name}"] = parameters_of(value)
            if package != "noisyml" and inspect.isclass(value):
                ours = [vars(cls) for cls in value.__mro__ if cls.__module__.startswith("noisyml.")]
                for member in sorted(
                    {key for body in ours for key in body if not key.startswith(("_", "set_"))}
                ):
                    if inspect.isroutine(part := getattr(value, member)) or isinstance(part, property):
                        names[f"{package}.{name}.{member}"] = parameters_of(part) if callable(part) else []
    return names


def write_manual(home):
    """Each page's code, and the names and flags that the release offers."""
    root, names = Path(noisyml.__file__).parents[1], exported_names()
    (home / "manual").mkdir()
    for page in [root / "README.md", *sorted((root / "docs").glob("*.md"))]:
        text = page.read_text(encoding="utf-8")
        names = dict.fromkeys(re.findall(r"(?<=`)noisyml(?:\.\w+)+", text), ()) | names
        if blocks := re.findall(r"^```(?:python|sh|text)\n.*?^```\n", text, re.DOTALL | re.MULTILINE):
            (home / "manual" / page.name).write_text("\n".join(blocks), encoding="utf-8")
    write_json(home / "manual/names.json", dict(sorted(names.items())))
    write_json(home / "manual/flags.json", {command: flags_of(command) for command in COMMANDS})


def write_json(path, entries):
    lines = (f"{json.dumps(k)}: {json.dumps(v, separators=(',', ':'))}" for k, v in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    home = Path(sys.argv[1])
    home.mkdir()
    true_tags, true_classes = write_data(home)
    expected = write_from_python(home)
    for kind, (_, flags) in KINDS.items():
        expected |= write_kind(home, kind, true_classes if "classes" in flags else true_tags)
    write_json(home / "expected.json", expected)
    write_manual(home)
