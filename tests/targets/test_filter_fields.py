"""A filter is refused only for a field that is known to be missing."""

import pytest

from searchproof import InputError
from searchproof.core.search import Query
from searchproof.runner.search import ask
from searchproof.targets.filter_fields import StoredFields
from tests.engines.helpers import stand_in

ROWS = [{"a": 1}] * 5 + [{"meta": [{"tenant": "x"}]}]


def test_a_field_of_a_late_row_is_found_and_the_rows_are_read_once():
    readings = []
    fields = StoredFields("it", lambda: readings.append(1) or ROWS)
    for _ in range(2):
        fields.require(["meta.tenant"], None)
        with pytest.raises(InputError, match=r'no field "meta\.tennant"'):
            fields.require(["meta.tennant"], None)
    assert len(readings) == 2


@pytest.mark.parametrize(("rows", "most_rows", "is_refused"), [(ROWS, 7, True), (ROWS, 3, False), ([], None, False)])
def test_a_collection_that_is_empty_or_was_read_in_part_refuses_nothing(rows, most_rows, is_refused):
    try:
        StoredFields("it", lambda: rows).require(["b"], most_rows)
    except InputError:
        assert is_refused
    else:
        assert not is_refused


@pytest.mark.parametrize("field", ["_id", "labels.any", "margin", "unindexed", "title.raw"])
def test_elasticsearch_may_be_filtered_by_every_kind_of_field_that_it_maps(field):
    properties = {
        "title": {"type": "text", "fields": {"raw": {"type": "keyword"}}},
        "labels": {"type": "flattened"},
        "unindexed": {"type": "long", "index": False},
    }
    mapping = {"books": {"mappings": {"properties": properties, "runtime": {"margin": {"type": "double"}}}}}
    with stand_in("elasticsearch", {"/_mapping": mapping, "/_search": {"hits": {"hits": []}}}) as (target, _):
        assert ask(target, Query("red", params={field: "1"})).whole
