import subprocess
import sys
import threading
import time
from datetime import timedelta

import pytest
from distributed import Client, LocalCluster, get_task_stream
from polars.testing import assert_frame_equal
from threadpoolctl import threadpool_info, threadpool_limits

import wherenext as wn
from wherenext import execution
from wherenext.simulate import simulate, simulate_checkins


def test_results_keep_the_order_of_the_tasks():
    assert list(execution.run(pow, range(50), 2, label="")) == [n**2 for n in range(50)]


def test_threads_go_on_past_a_slow_task_if_all_results_are_kept(monkeypatch):
    monkeypatch.setattr(execution, "cores", lambda: 2)
    last_has_run = threading.Event()

    def task(number):
        return last_has_run.wait(10) if number == 0 else number < 99 or not last_has_run.set()

    assert all(execution.run(task, range(100), label="", keeping_all=True))


@pytest.fixture(scope="module")
def cluster():
    """A scheduler and two worker processes on loopback."""
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as scheduler,
        Client(scheduler, set_as_default=False) as client,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        command += ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            yield client, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_cluster_gives_the_local_visits_and_answers(cluster, tmp_path):
    client, _ = cluster
    town, source = simulate(4, 21, seed=1), tmp_path / "fixes"
    town.fixes.write_parquet(source, partition_by="user")
    assert_frame_equal(wn.find_visits(source, client=client)[0], wn.find_visits(source)[0])
    remote, local = wn.fit(source, client=client), wn.fit(source)
    arrival = local.visits_of("0")["start"][-3]
    on_a_trip = arrival - timedelta(minutes=2)
    assert local.answer("0", now=on_a_trip)["status"] == "travelling"
    for call, options in [
        ("predict", {}),
        ("predict", {"now": on_a_trip, "explain": True, "steps": 2}),
        ("predict", {"now": on_a_trip, "at": arrival, "user": "0"}),
        ("whereabouts", {"now": on_a_trip, "hours": 6}),
        ("whereabouts", {"place": "home", "user": ["0", "1"]}),
    ]:
        with get_task_stream(client) as stream:
            there = getattr(remote, call)(client=client, **options)
        assert stream.data
        assert_frame_equal(there, getattr(local, call)(**options), rel_tol=0, abs_tol=1e-9)

    for way in ({"en_route": 0.5}, {"ahead": "3h"}):
        there, here = (wn.evaluate(source, "ranker", client=one, **way) for one in (client, None))
        assert_frame_equal(there.scores, here.scores, rel_tol=0, abs_tol=1e-9)


def test_a_worker_may_die_midway(cluster):
    client, workers = cluster
    visits, models = simulate_checkins(60, 12_000, 600, seed=2), [wn.Ranker(max_trees=5), "mdc-mcm"]
    finished = threading.Event()

    def kill_once_busy():
        while not finished.is_set():
            if all(client.processing().values()):
                return workers[0].kill()
            time.sleep(0.005)

    killer = threading.Thread(target=kill_once_busy)
    killer.start()
    try:
        remote = wn.evaluate(visits, models, client=client).predictions
    finally:
        finished.set()
        killer.join()
    assert workers[0].poll() is not None
    assert_frame_equal(remote, wn.evaluate(visits, models).predictions, rel_tol=0, abs_tol=1e-9)


def test_a_failing_job_stops_the_others():
    stopped = threading.Event()

    def endless():
        try:
            while not stopped.wait(0.01):
                execution.stop_if_abandoned()
        finally:
            stopped.set()

    with pytest.raises(ZeroDivisionError):
        execution.run_here([lambda: 1 / 0, endless], label="")
    was_stopped = stopped.wait(10)
    stopped.set()
    assert was_stopped


def test_overlapping_blocks_give_blas_its_threads_back():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    first, second = execution.one_blas_thread(), execution.one_blas_thread()
    with threadpool_limits(2, "blas"):
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}
