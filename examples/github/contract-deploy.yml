# After each deploy, it must answer over HTTP as the commit that was deployed did in-process.
# Copy to .github/workflows/, and write searchproof's repository and a tag in place of OWNER/searchproof@REF.
name: Contract after a deploy
on: deployment_status

permissions:
  contents: read

jobs:
  contract:
    if: github.event.deployment_status.state == 'success' && github.event.deployment_status.environment == 'production'
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5  # the commit that was deployed
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: OWNER/searchproof@REF
        env:
          SEARCH_URL: ${{ vars.SEARCH_URL }}
          SEARCH_TOKEN: ${{ secrets.SEARCH_TOKEN }}
        with:
          # searchproof fills these in itself, and keeps the token out of everything that it writes.
          args: >-
            contract check --base '${SEARCH_URL}' --header 'Authorization: Bearer ${SEARCH_TOKEN}'
