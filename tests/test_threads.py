import threading

import pytest
from threadpoolctl import threadpool_info

from noisyml._base.threads import MOST_THREADS, map_in_threads, thread_count


@pytest.fixture
def two_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")


def blas_threads():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


@pytest.mark.parametrize(("limit", "expected"), [("1", 1), ("3", 3), ("0", 1), ("500", MOST_THREADS)])
def test_the_environment_limits_the_threads(limit, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert thread_count() == expected


def test_items_run_side_by_side_and_come_back_in_order(two_threads):
    both = threading.Barrier(2, timeout=30)

    def square(number):
        both.wait()
        return number**2

    assert map_in_threads(square, range(6)) == [0, 1, 4, 9, 16, 25]


def test_an_error_reaches_the_caller_and_blas_gets_its_threads_back(two_threads):
    before = blas_threads()
    with pytest.raises(ZeroDivisionError):
        map_in_threads(lambda number: 1 / number, [1, 0, 2])
    assert blas_threads() == before
