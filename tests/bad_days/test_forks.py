"""The Python API in a forked child."""

import subprocess
import sys

import pytest

from tests.support.files import write

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")

START = """
import multiprocessing, numpy, polars, searchproof as sp

def in_child(work):
    def show():
        try: print(work(), flush=True)
        except sp.InputError as error: print("spawn" if '"spawn"' in error.remedy else error, flush=True)
    child = multiprocessing.get_context("fork").Process(target=show, daemon=True)
    child.start()
    child.join(60)

def in_both(work):
    print(work(), flush=True)
    in_child(work)
"""


def printed(code):
    write("corpus.csv", "id,text\na,the quick brown fox\nb,a lazy dog sleeps\n")
    write("qrels.txt", "1 0 a 1\n2 0 b 1\n")
    write("run.txt", "1 Q0 a 1 1 t\n2 Q0 b 1 1 t\n")
    write("app.py", "def plain(q, k): return ['a' if 'fox' in q else 'b']\nasync def awaited(q, k): return plain(q, k)")
    done = subprocess.run([sys.executable, "-c", START + code], capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize("function", ["plain", "awaited"])
def test_the_event_loop_and_the_threads_work_again(function):
    write("searchproof.toml", f'target = "t"\n[targets.t]\nfunction = "app:{function}"\nconcurrency = 4')
    assert printed("in_both(lambda: sp.recall_roundtrip(corpus='corpus.csv', min_pass_at_1=1).verdict)") == ["pass"] * 2


def test_evaluate_works_after_the_parent_evaluated():
    assert printed("in_both(lambda: sp.evaluate('qrels.txt', ['run.txt']).verdict)") == ["pass"] * 2


def test_parquet_is_read_unless_the_target_is_a_function_of_the_parents():
    code = """
polars.read_csv('corpus.csv').write_parquet('corpus.parquet')
in_both(lambda: sp.recall_roundtrip(corpus='corpus.parquet', min_pass_at_1=1).verdict)
in_child(lambda: sp.recall_roundtrip(corpus='corpus.parquet', target=lambda q, k: ['a']).verdict)
"""
    assert printed(code) == ["pass", "pass", "spawn"]


def test_a_parent_that_only_imported_polars_costs_the_child_nothing():
    code = """
def work():
    polars.read_csv('corpus.csv').write_parquet('corpus.parquet')
    return sp.recall_roundtrip(corpus='corpus.parquet', target=lambda q, k: ['a', 'b']).verdict
in_child(work)
"""
    assert printed(code) == ["pass"]


def test_knn_probe_works_after_the_parent_used_faiss():
    code = """
import faiss
faiss.IndexHNSWFlat(8, 16).add(numpy.random.default_rng(0).random((2000, 8), dtype='float32'))
for storage in ('f32', 'f16'):
    in_both(lambda: sp.knn_probe(numpy.eye(8), storage=storage)(numpy.eye(8)[3])[0][0])
"""
    assert printed(code) == ["3"] * 4
