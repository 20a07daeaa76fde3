from importlib import import_module

import pytest

from benchmarks import common


@pytest.fixture
def quick(request, tmp_path, monkeypatch, capsys):
    """Run a benchmark in quick mode. The result gives the one table whose title starts with some words."""

    def run(name, *options, needs_data=True):
        tables, show = [], common.show
        monkeypatch.setattr(
            common, "show", lambda *shown, **how: tables.append(shown[:2]) or show(*shown, **how)
        )
        data = ["--data", str(request.getfixturevalue("data_dir"))] if needs_data else []
        import_module(f"benchmarks.{name}").main(["--quick", "--out", str(tmp_path), *data, *options])
        assert "NaN" not in capsys.readouterr().out

        def table(start):
            [found] = [table for title, table in tables if title.startswith(start)]
            return found

        return table

    return run
