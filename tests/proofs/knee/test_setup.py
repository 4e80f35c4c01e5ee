"""The report says what filling cost, and how busy the machine was."""

import searchproof
from tests.support.knee import ITEMS, SMALL, Planted
from tests.support.web import web_server

QUICK = SMALL | {"stage_seconds": 0.2}


def test_the_load_of_the_sending_machine_and_the_time_to_fill_are_reported(monkeypatch):
    loads = iter([0.5, 3.25, 1, 1])
    monkeypatch.setattr("os.getloadavg", lambda: (next(loads), 0, 0), raising=False)
    with web_server(Planted()) as url:
        filled, again = (searchproof.knee(target=url, **QUICK) for _ in range(2))
    assert (filled.metrics["host_load_before"], filled.metrics["host_load"]) == (0.5, 3.25)
    assert filled.metrics["fill_s"] >= 0 and again.metrics["fill_s"] is again.metrics["index_bytes"] is None
    assert [len(report.tables[-1].rows) for report in (filled, again)] == [4, 2]


def test_a_batch_that_was_stored_twice_is_written_again():
    server, inserted = Planted(), []

    def keeps_both_copies(seen):
        if (seen.method, seen.path) == ("POST", "/items"):
            inserted.extend(seen.json["items"])
        return {"count": ITEMS + 10} if seen.path == "/health" and len(inserted) == ITEMS else server(seen)

    with web_server(keeps_both_copies) as url:
        assert searchproof.knee(target=url, **QUICK).metrics["stages"][0]["recall"] == 1
    assert len(inserted) == 2 * ITEMS
