from benchmarks import classes


def test_a_quick_run_prints_its_tables(data_dir, tmp_path, capsys):
    classes.main(["--quick", "--out", str(tmp_path), "--data", str(data_dir)])
    output = capsys.readouterr().out
    assert "Average precision in finding wrong classes" in output
    assert "NaN" not in output
