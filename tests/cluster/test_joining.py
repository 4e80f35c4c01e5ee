"""What is refused before any work, and what a local cluster opens and leaves."""

import socket
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

import searchproof
from searchproof import InputError
from searchproof.runner.dask import connect
from searchproof.runner.workers import opening
from searchproof.runner.workers.opening import open_workers
from searchproof.runner.workers.pool import measure_offset
from searchproof.runner.workers.preflight import Needs, preflight
from tests.support.knee import SMALL, corpus, planted
from tests.support.processes import eventually, running
from tests.support.project import carry_out
from tests.support.web import refusing_url


def as_if(monkeypatch, **elsewhere):
    """Have the run stand in a folder, or on a machine, that the workers do not."""
    monkeypatch.setattr(opening, "preflight", lambda needs: replace(preflight(needs), **elsewhere))


def test_another_version_on_one_worker_is_refused_before_the_target_is_touched(cluster):
    def pose_as(version):
        import searchproof

        searchproof.__version__ = version

    odd = min(cluster.client.nthreads())
    cluster.client.run(pose_as, "0.0.1", workers=[odd])
    try:
        with planted() as server, pytest.raises(InputError, match=f"{odd}: searchproof is version 0.0.1"):
            searchproof.knee(target=server.url, cluster=cluster.address, **SMALL)
    finally:
        cluster.client.run(pose_as, searchproof.__version__, workers=[odd])
    assert (server.writes, server.searches) == (0, 0)


def test_a_file_that_workers_lack_or_hold_another_copy_of_is_refused(cluster, monkeypatch):
    np.save("mine.npy", corpus(50))
    as_if(monkeypatch, folder="no-such-folder")
    settings = {"vectors": "mine.npy", "query_vectors": "mine.npy", "cluster": cluster.address}
    with pytest.raises(InputError, match=r"on the Dask worker tcp.*mine\.npy cannot be read"):
        carry_out("truth", output="t.ivecs", **settings)
    np.save(cluster.folder / "mine.npy", corpus(50, seed=1))
    with pytest.raises(InputError, match=r"mine\.npy is not the same file"):
        carry_out("truth", output="t.ivecs", **settings)


def test_a_module_that_workers_lack_is_named(cluster, monkeypatch):
    Path("lines.txt").write_text("one line\n")
    Path("mine.py").write_text("def search(query, k): return []")
    as_if(monkeypatch, folder="no-such-folder")
    with pytest.raises(InputError, match=r"on the Dask worker tcp.*: mine could not be imported"):
        searchproof.recall_roundtrip(corpus="lines.txt", target="python:mine:search", cluster=cluster.address)


def test_the_embedded_server_is_refused_to_other_machines():
    with pytest.raises(InputError, match="only within the machine another"):
        replace(preflight(Needs(loopback=True)), host="another")()


@pytest.mark.parametrize("address", ["scheduler", "tcp://scheduler", "tcp://u:hunter22@host:1", "host:99999", ""])
def test_what_is_no_address_is_refused(address):
    with pytest.raises(InputError, match=r"not the address of a Dask scheduler|is empty") as refused:
        carry_out("truth", output="t.ivecs", cluster=address)
    assert "hunter22" not in str(refused.value)


def test_a_scheduler_that_is_not_there_is_named(monkeypatch):
    monkeypatch.setattr(connect, "_CONNECT_S", 0.3)
    with refusing_url() as url, pytest.raises(InputError, match="no Dask scheduler could be reached at tcp"):
        carry_out("truth", output="t.ivecs", items=20, cluster=url.replace("http", "tcp"))


def test_a_port_that_never_answers_is_not_waited_on_for_ever(monkeypatch):
    monkeypatch.setattr(connect, "_CONNECT_S", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(InputError, match="no Dask scheduler"):
        carry_out("truth", output="t.ivecs", items=20, cluster=f"127.0.0.1:{silent.getsockname()[1]}")


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"pip install '\.\[cluster\]'"):
        carry_out("truth", output="t.ivecs", items=20, cluster="local")


def test_a_local_cluster_keeps_to_loopback_and_leaves_nothing():
    def listening():
        return {socket.laddr for socket in psutil.Process().net_connections() if socket.status == psutil.CONN_LISTEN}

    def own_pid():
        return psutil.Process().pid

    before = listening()
    with open_workers(2, "local") as workers:
        processes = [psutil.Process(pid) for pid in workers.together([lambda start: start() and own_pid()] * 2)]
        assert {address.ip for address in listening() - before} == {"127.0.0.1"}
    assert len({own_pid(), *(process.pid for process in processes)}) == 3
    eventually(lambda: listening() <= before and not any(map(running, processes)), 30)


def test_an_offset_is_bounded_by_the_quickest_leg_each_way():
    sent_there_back = [(0, 5.9, 1), (2, 7.1, 3), (4, 9.5, 6), (7, 12.5, 8)]  # the other clock is 5 ahead
    here = iter([time for sent, _, back in sent_there_back for time in (sent, back)])
    there = iter([time for _, time, _ in sent_there_back])
    offset = measure_offset(there.__next__, here.__next__)
    assert (*offset, offset.correction) == pytest.approx((5, 0.1, 2, 5))
