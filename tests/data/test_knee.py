"""The oracle and the ramp on public vectors."""

import h5py
import numpy as np
import pytest

from searchproof.files.vectors import open_vectors
from tests.support.cli import searchproof

pytestmark = pytest.mark.data


def ivecs(path, k):
    return np.fromfile(path, "<i4").reshape(-1, k + 1)[:, 1:]


@pytest.fixture
def sift(data):
    base, queries = (data / "siftsmall" / f"siftsmall_{part}.fvecs" for part in ("base", "query"))
    return "--vectors", base, "--query-vectors", queries, "--distance", "l2"


def test_the_oracle_agrees_with_the_published_neighbours_up_to_ties(data, sift):
    assert searchproof("truth", "ours.ivecs", *sift, "--k", 100).code == 0
    ours, published = ivecs("ours.ivecs", 100), ivecs(data / "siftsmall/siftsmall_groundtruth.ivecs", 100)
    base, queries = (np.fromfile(path, "<f4").reshape(-1, 129)[:, 1:].astype(np.int64) for path in sift[1:4:2])

    def distances(ids):
        return ((base[ids] - queries[:, None]) ** 2).sum(axis=2)

    assert (distances(ours) == distances(published)).all()
    assert (ours != published).sum() == 18


def test_it_agrees_with_those_in_an_ann_benchmarks_file(data):
    path = data / "ann-formats/opensearch-knn-data.hdf5"
    assert searchproof("truth", "ours.ivecs", "--vectors", path, "--distance", "l2").code == 0
    with h5py.File(path) as file:
        assert (ivecs("ours.ivecs", 10) == file["neighbors"][:, :10]).all()


def test_a_diskann_file_is_read(data):
    file = open_vectors(data / "ann-formats/siftsmall_learn_256pts.fbin")
    assert (file.count, file.dim) == (256, 128)
    assert np.linalg.norm(file.read(0, 256), axis=1) == pytest.approx(510, rel=0.02)  # as SIFT is normalised


def test_the_knee_on_siftsmall_needs_enough_search_effort(sift):
    load = "--qps", "50,100", "--stage-seconds", 2, "--max-p99-ms", 5000, "--ef-search", "10,100", "--min-qps", 100
    run = searchproof("knee", *sift, *load, "--json", "-")
    metrics = run.summary["metrics"]
    assert (run.code, metrics["knee_qps"], metrics["best_ef"]) == (0, 100, 100)
    assert metrics["stages"][-1]["recall"] > 0.99
    assert metrics["by_ef"]["10"]["limited_by"] == "recall"
