# Proves that pgvector returns the right neighbours under load and under a filter.
# The test is the second one in examples/pytest/test_search.py.
# Copy to .github/workflows/, and write searchproof's repository and a tag in place of OWNER/searchproof@REF.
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
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install 'searchproof[postgres] @ git+https://github.com/OWNER/searchproof@REF' pytest
      - run: pytest -k pgvector
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: searchproof
          path: .searchproof
          include-hidden-files: true
