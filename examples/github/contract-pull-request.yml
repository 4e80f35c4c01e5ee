# No answer changes unnoticed: the code in the pull request must give the committed golden files.
# Copy to .github/workflows/, and write searchproof's repository and a tag in place of OWNER/searchproof@REF.
name: Contract
on: pull_request

permissions:
  contents: read

jobs:
  contract:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install .  # your own code, which the suites call
      - uses: OWNER/searchproof@REF
        with:
          args: contract check
