"""Small stand-ins for the engines that cannot be installed. test_schemas.py holds them to their makers' types."""

from tests.engines.fakes.elastic import FakeElasticsearch, FakeOpenSearch
from tests.engines.fakes.meilisearch import FakeMeilisearch
from tests.engines.fakes.qdrant import FakeQdrant
from tests.engines.fakes.typesense import FakeTypesense

FAKES = {
    "elasticsearch": FakeElasticsearch,
    "opensearch": FakeOpenSearch,
    "meilisearch": FakeMeilisearch,
    "typesense": FakeTypesense,
    "qdrant": FakeQdrant,
}
