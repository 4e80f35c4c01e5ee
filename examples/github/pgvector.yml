# Proves that pgvector returns the right neighbours under load and under a filter.
# The test is the second one in examples/pytest/test_search.py.
name: vectors
on: pull_request

jobs:
  pgvector:
    runs-on: ubuntu-latest
    services:
      postgres:
        image: pgvector/pgvector:pg17
        ports: ["5432:5432"]
        env:
          POSTGRES_HOST_AUTH_METHOD: trust
        options: >-
          --health-cmd "pg_isready -h localhost -U postgres"
          --health-interval 2s --health-retries 30
    env:
      DATABASE_URL: postgresql://postgres@localhost:5432/postgres
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install 'searchproof[postgres]' pytest
      - run: pytest -k pgvector
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: searchproof
          path: .searchproof
          include-hidden-files: true
