import multiprocessing
import os
import sys
import threading
import time
from functools import partial

import pytest

from imapsort.cli.output import show_progress
from imapsort.parallel import compute_in_background, map_in_processes, share_process_pool

LARGE_COUNT = 10_000


@pytest.fixture(autouse=True)
def report_two_cpus(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)


def get_process_id(task):
    return task, os.getpid()


def run_nested_map(_):
    return os.getpid(), {pid for _, pid in map_in_processes(get_process_id, range(3), LARGE_COUNT)}


def test_small_work_runs_in_the_calling_process():
    assert list(map_in_processes(get_process_id, [7], 1)) == [(7, os.getpid())]


def test_maps_in_a_shared_pool_keep_their_order_and_reuse_its_workers():
    with share_process_pool(LARGE_COUNT):
        results = [result for _ in range(3) for result in map_in_processes(get_process_id, range(10), 1)]
    tasks, process_ids = zip(*results, strict=True)
    assert tasks == tuple(range(10)) * 3
    assert os.getpid() not in process_ids
    assert len(set(process_ids)) <= 2


def test_a_worker_starts_no_pool_of_its_own():
    ((worker_id, nested_ids),) = map_in_processes(run_nested_map, [None], LARGE_COUNT)
    assert nested_ids == {worker_id} != {os.getpid()}


def test_a_secondary_thread_starts_no_process():
    results = []
    thread = threading.Thread(target=lambda: results.extend(map_in_processes(get_process_id, [7], LARGE_COUNT)))
    thread.start()
    thread.join()
    assert results == [(7, os.getpid())]


def fail_outside(process_id):
    if os.getpid() != process_id:
        raise ValueError
    return "computed by the parent"


def test_background_work_runs_in_another_process_and_starts_no_thread():
    thread_count = threading.active_count()
    with compute_in_background(os.getpid, LARGE_COUNT) as receive_result:
        assert threading.active_count() == thread_count
        assert receive_result() != os.getpid()


def test_failed_background_work_is_repeated_by_the_caller(capfd):
    with compute_in_background(partial(fail_outside, os.getpid()), LARGE_COUNT) as receive_result:
        assert receive_result() == "computed by the parent"
    assert capfd.readouterr().err == ""


def test_unfinished_background_work_ends_with_the_block():
    with compute_in_background(partial(time.sleep, 3600), LARGE_COUNT):
        (process,) = multiprocessing.active_children()
    assert not process.is_alive()


def test_a_progress_bar_starts_no_thread_that_would_prevent_forking(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    thread_count = threading.active_count()
    with show_progress() as progress:
        progress("Reading", 1, 2)
        assert threading.active_count() == thread_count
    assert "1 of 2" in capsys.readouterr().err
