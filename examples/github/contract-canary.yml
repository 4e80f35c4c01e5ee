# Every six hours, production must still answer as recorded. The webhook hears only when that changes.
# Copy to .github/workflows/, and write searchproof's repository and a tag in place of OWNER/searchproof@REF.
name: Contract canary
on:
  schedule:
    - cron: "17 */6 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: contract-canary

jobs:
  canary:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5  # add `ref:` if production runs a release, and not the default branch
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # The history is how one run knows what the last one saw.
      - uses: actions/cache/restore@v5
        with:
          path: canary-history.jsonl
          key: canary-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: canary-
      - uses: OWNER/searchproof@REF
        env:
          SEARCH_URL: ${{ vars.SEARCH_URL }}
          SEARCH_TOKEN: ${{ secrets.SEARCH_TOKEN }}
          CANARY_WEBHOOK: ${{ secrets.CANARY_WEBHOOK }}
        with:
          args: >-
            contract canary --base '${SEARCH_URL}' --header 'Authorization: Bearer ${SEARCH_TOKEN}'
            --webhook '${CANARY_WEBHOOK}' --history canary-history.jsonl
      - if: always()
        uses: actions/cache/save@v5
        with:
          path: canary-history.jsonl
          key: canary-${{ github.run_id }}-${{ github.run_attempt }}
