# Builds the index as the application does, then proves that every product can be found in it.
# The test is the first one in examples/pytest/test_search.py.
# Copy to .github/workflows/, and write searchproof's repository and a tag in place of OWNER/searchproof@REF.
name: search
on: pull_request

jobs:
  elasticsearch:
    runs-on: ubuntu-latest
    services:
      elasticsearch:
        image: elasticsearch:9.1.5
        ports: ["9200:9200"]
        env:
          discovery.type: single-node
          xpack.security.enabled: "false"
          ES_JAVA_OPTS: -Xms512m -Xmx512m
        options: >-
          --health-cmd "curl -sf localhost:9200/_cluster/health"
          --health-interval 5s --health-retries 30
    env:
      ELASTICSEARCH_URL: http://localhost:9200/products
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install 'searchproof @ git+https://github.com/OWNER/searchproof@REF' pytest
      - run: ./scripts/build-index products.jsonl # your own indexing
      - run: curl -sf -X POST "$ELASTICSEARCH_URL/_refresh" # until then, new documents cannot be found
      - run: pytest -k elasticsearch
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: searchproof
          path: .searchproof
          include-hidden-files: true
