"""The cluster runs on loopback, started here."""

import os
import subprocess
import sys
import threading

import pytest
from distributed import Client, LocalCluster

import leadline
from leadline.core.execution import parallel_map, workers

POWER = "power [W]"


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as started:
        yield started


def test_a_cluster_gives_the_same_survey(cluster, tmp_path):
    site = leadline.simulate("audio", tmp_path, site=True, runs=3, rows=200) / "recordings"
    here = leadline.audio_survey(site)
    there = leadline.audio_survey(site, scheduler=cluster.scheduler_address)
    assert there.passages.height == 3
    assert there.passages.equals(here.passages) and there.levels.equals(here.levels)


def test_a_cluster_gives_the_same_model_even_if_a_worker_dies(cluster, power_model, shifts):
    with Client(cluster, set_as_default=False) as client:
        pids = list(client.run(os.getpid).values())
    with workers(scheduler=cluster.scheduler_address):
        assert set(parallel_map(lambda _: os.getpid(), range(9), "Asking")) <= set(pids)
    threading.Timer(1.0, os.kill, (pids[0], 9)).start()
    inputs = ["speed [m/s]", "load [kg]", "mode"]
    result = leadline.train(shifts[:5], POWER, input=inputs, scheduler=cluster.scheduler_address)
    assert result.model.fingerprint == power_model.model.fingerprint


def test_every_blas_that_fitting_uses_is_held_to_one_thread():
    code = """
import leadline.jobs.train, threadpoolctl
with leadline.core.execution.workers():
    import scipy.linalg
    print({pool["num_threads"] for pool in threadpoolctl.threadpool_info()})
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{1}\n"
