# The pull request's search must answer as production does, and the review of any difference is posted as a comment.
# The config names both targets: `staging`, which runs this commit on production's data, and `prod`.
# Copy to .github/workflows/, and write searchproof's repository and a tag in place of OWNER/searchproof@REF.
name: Search against production
on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  search:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: ./scripts/start-search && ./scripts/export-products > products.jsonl  # your own scripts
      - uses: OWNER/searchproof@REF
        id: proof
        env:
          SEARCH_TOKEN: ${{ secrets.SEARCH_TOKEN }}
        with:
          args: run --target staging --against prod
      - if: always() && contains(fromJSON('["pass", "fail"]'), steps.proof.outputs.verdict)
        run: gh pr comment "$NUMBER" --body-file "$RESULTS/report.md"
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
          RESULTS: ${{ steps.proof.outputs.results }}
