"""The load generator: its cost beside wrk's, and whether it measures servers whose behaviour is known.

    python benchmarks/knee_client.py [cost] [vectors] [long_log] [freeze] [capacity]

The first three need nginx and wrk on the PATH. Everything stays on loopback. Needs Linux or macOS.
"""

import asyncio
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import measuring
from loopback import HITS, PRODUCTS, free_port, listening, nginx, ten_items

import searchproof
from searchproof.core.loop import new_loop
from searchproof.proofs.knee.data.workload import score_all
from searchproof.runner.open_loop.job import Load, Schedule
from searchproof.runner.workers.opening import ThisProcess
from searchproof.targets.spec import TargetSpec

CONNECTIONS, REQUESTS, ROUNDS, PACE, CAPACITY = 64, 100_000, 3, 10_000, 700


def wrk_rate(url: str, *options: str) -> float:
    """wrk cannot be paced, so it runs at its highest rate, where a request costs it least."""
    ended = measuring.run(["wrk", "-t1", f"-c{CONNECTIONS}", "-d2s", *options, url])
    assert b"Non-2xx" not in ended.output
    return int(re.search(rb"(\d+) requests in", ended.output)[1]) / ended.cpu_s


def whole_command(url: str, folder: Path, seconds: float) -> tuple[int, float]:
    """Returns the requests and the CPU-seconds of `knee`, from its start to its report."""
    target = f'url = "{url}?q={{query}}"\nhits = "$.hits.hits"\nfields = {{ id = "_id" }}'
    (folder / "searchproof.toml").write_text(f"[targets.shop]\n{target}")
    command = [*measuring.SEARCHPROOF, "knee", "--target", "shop", "--queries", "log.txt", "--qps", str(PACE)]
    command += ["--stage-seconds", str(seconds), "--min-recall", "0.9", "--max-p99-ms", "2000", "--json", "report.json"]
    ended = measuring.run(command, check=False, cwd=folder, stderr=subprocess.DEVNULL)
    assert ended.status in (0, 1, 3), ended.output  # on a busy machine a stage may not pass, and costs the same
    [stage] = json.loads((folder / "report.json").read_text())["metrics"]["stages"]
    assert (stage["recall"], stage["errors"]) == (0.9, 0), stage  # nine ids of ten are as they were with no load
    return stage["requests"], ended.cpu_s


def cost(folder: Path) -> None:
    (folder / "log.txt").write_text("".join(f"query{n}\n" for n in range(200)))
    print(f"Through the command line at {PACE:,} qps, {len(PRODUCTS) / 1000:.1f} KB replies, no two with the same ids")
    with nginx(folder) as url:
        rounds = []
        for _ in range(ROUNDS):
            theirs = wrk_rate(f"{url}/shop/?q=query1")
            (few, short_s), (many, long_s) = (whole_command(f"{url}/shop/", folder, seconds) for seconds in (0.1, 8))
            ours = (many - few) / (long_s - short_s)
            rounds.append((theirs, ours, ours / theirs, many / long_s / theirs, short_s))
    theirs, ours, ratio, whole, start_s = map(statistics.median, zip(*rounds, strict=True))
    print(f"  requests per client CPU-second, median of {ROUNDS} rounds: wrk {theirs:,.0f}, searchproof {ours:,.0f}")
    print(f"  ratio {ratio:.2f} (target: 0.4), or {whole:.2f} over 8 s with the {start_s:.1f} CPU-s of starting")


def vectors(folder: Path) -> None:
    workload, script = ten_items(1536), folder / "post.lua"
    body = json.dumps({"vector": workload.question.queries[0].tolist(), "k": 10}, separators=(",", ":"))
    script.write_text(f"wrk.method = 'POST'\nwrk.headers['Content-Type'] = 'application/json'\nwrk.body = '{body}'")

    def our_rate(url: str) -> float:
        spec = TargetSpec("nginx", "serve", {"url": url, "timeout_s": 600}, Path(), None, {})
        load = Load(spec, workload.queries(None), Schedule(1e6, REQUESTS), connections=CONNECTIONS)
        recall, seconds = measuring.timed(lambda: score_all(workload, load.run_on(ThisProcess())).recall)
        assert recall.mean() == 1
        return len(recall) / seconds

    with nginx(folder) as url:
        ratios = [our_rate(f"{url}/fresh/") / wrk_rate(f"{url}/fresh/", "-s", str(script)) for _ in range(ROUNDS)]
    print(f"At saturation, 1536 floats, fixed ids: {statistics.median(ratios):.2f} of wrk's requests (target: 0.8)")


def long_log(folder: Path) -> None:
    with (folder / "log.txt").open("w") as log:
        log.writelines(f"query{n % 200}\n" for n in range(1_000_000))
    with nginx(folder) as url:
        command = [*measuring.SEARCHPROOF, "knee", "--target", url + "/same/?q={query}", "--queries", "log.txt"]
        ended = measuring.run([*command, "--qps", "200", "--stage-seconds", "1"], cwd=folder)
    print(f"A log of a million lines and 200 queries: {ended.peak_bytes / 1e6:.0f} MB (target: under 150)")


async def simulate(behaviour: str, port: int) -> None:
    """A server of ten items that freezes for 1 s in 10 s, or that takes 1/CAPACITY s for each request in turn."""
    body = f'{{"results": {HITS}}}'.encode()
    reply = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    loop, free_at = asyncio.get_running_loop(), 0.0

    class Connection(asyncio.Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:
            self.transport = transport

        def data_received(self, data: bytes) -> None:
            nonlocal free_at
            now = time.monotonic()
            if behaviour == "freeze":
                free_at = now - now % 10 + 1 if now % 10 < 1 else now
            else:
                free_at = max(now, free_at) + 1 / CAPACITY
            loop.call_later(free_at - now, self.answer)

        def answer(self) -> None:
            if not self.transport.is_closing():
                self.transport.write(reply)

    await (await loop.create_server(Connection, "127.0.0.1", port, backlog=2048)).serve_forever()


@contextmanager
def simulated(behaviour: str) -> Iterator[str]:
    port = free_port()
    with listening(port, sys.executable, __file__, "--simulate", behaviour, str(port)) as url:
        yield url


def knee(url: str, folder: Path, **settings: object) -> dict:
    target = url + "/?vector={vector}"
    return searchproof.knee(target=target, skip_insert=True, items=10, dim=2, out=folder, **settings).metrics


def freeze(folder: Path) -> None:
    with simulated("freeze") as url:
        [stage] = knee(url, folder, qps=500, stage_seconds=30)["stages"]
    p99 = stage["p99_ms"]
    print(
        f"A server that freezes for 1 s in 10 s: p99 {p99:.0f} ms, {p99 / 900 - 1:+.1%} from the true 900 (target: 5%)"
    )
    print(f"  p50 {stage['p50_ms']:.1f} ms; the generator's own p99 lateness {stage['lateness_p99_ms']:.1f} ms")


def capacity(folder: Path) -> None:
    with simulated("capacity") as url:
        metrics = knee(url, folder)
    found = metrics["knee_qps"] or 0
    print(
        f"A server of {CAPACITY} qps: knee {found:g}, {found / CAPACITY - 1:+.1%} (target: 10%), "
        f"limited by {metrics['limited_by']}, in {len(metrics['stages'])} stages of "
        f"{sum(stage['requests'] for stage in metrics['stages']):,} requests in all"
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--simulate"]:
        new_loop().run_until_complete(simulate(sys.argv[2], int(sys.argv[3])))
    for part in (cost, vectors, long_log, freeze, capacity):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
