name: searchproof
description: Runs searchproof, shows its report in the job summary, keeps its results, and passes only if the verdict does.
branding:
  icon: search
  color: blue

inputs:
  args:
    description: What follows "searchproof" on the command line. Quotes group words; nothing is expanded.
    default: run
  working-directory:
    description: The folder to run in.
    default: .
  extras:
    description: Extras to install, such as "postgres,redis".
    default: ""
  artifact:
    description: The name under which to upload the results. Empty uploads nothing.
    default: searchproof

outputs:
  verdict:
    description: pass, fail or inconclusive; error when there is no verdict.
    value: ${{ steps.prove.outputs.verdict }}
  results:
    description: The folder that holds report.html, report.md, junit.xml and summary.json.
    value: ${{ steps.prove.outputs.results }}

# Inputs reach the scripts as environment variables and never as their text, so no input can be run as code.
runs:
  using: composite
  steps:
    - id: install
      name: Install searchproof
      shell: python
      env:
        SOURCE: ${{ github.action_path }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        import importlib.metadata, importlib.util, os, subprocess, sys
        from pathlib import Path

        if sys.version_info < (3, 11):
            sys.exit("searchproof needs Python 3.11 or later. Add actions/setup-python before this step.")
        # It goes into the job's own Python, where a python: target's code is. A version pinned there is kept.
        if importlib.util.find_spec("searchproof") is None:
            # Every installed package is held at its version, or the proof would be of other code than the job's.
            installed = {package.name for package in importlib.metadata.distributions() if package.name}
            pins = Path(os.environ["RUNNER_TEMP"], "searchproof-constraints.txt")
            pins.write_text("".join(f"{name}==={importlib.metadata.version(name)}\n" for name in sorted(installed)))
            extras = f"[{os.environ['EXTRAS']}]" if os.environ["EXTRAS"] else ""
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--constraint", pins, f".{extras}"]
            if subprocess.call(pip, cwd=os.environ["SOURCE"]):
                sys.exit(
                    "searchproof could not be installed without changing this job's packages. If pip names a conflict "
                    "above, upgrade that package, or give this step a fresh Python with actions/setup-python."
                )

    - id: prove
      name: Run searchproof
      shell: python
      working-directory: ${{ inputs.working-directory }}
      env:
        SEARCHPROOF_ARGS: ${{ inputs.args }}
        PYTHONIOENCODING: utf-8
      run: |
        import os, secrets, shlex, subprocess, sys, tempfile
        from pathlib import Path

        def append(variable, text):
            with open(os.environ[variable], "a", encoding="utf-8") as file:
                file.write(text)

        def finish(verdict, status, problem):
            append("GITHUB_OUTPUT", f"verdict={verdict}\n")
            if verdict != "pass":
                print(f"::error title=searchproof::{problem}")
            sys.exit(status)

        line = os.environ["SEARCHPROOF_ARGS"]
        if os.environ.get("RUNNER_OS") == "Windows":  # where a backslash is part of a path, and escapes nothing
            line = line.replace("\\", "\\\\")
        try:
            arguments = shlex.split(line)
        except ValueError as error:
            finish("error", 2, f"args cannot be read: {error}.")
        if {each.partition("=")[0] for each in arguments} & {"--out", "--junit", "--markdown"}:
            finish("error", 2, "The action sets --out, --junit and --markdown. Use its results output instead.")

        # A fresh folder, so that an earlier run's report cannot be shown as this one's.
        results = Path(tempfile.mkdtemp(prefix="searchproof-", dir=os.environ["RUNNER_TEMP"]))
        append("GITHUB_OUTPUT", f"results={results}\n")
        markdown = results / "report.md"
        outputs = ["--out", results, "--junit", results / "junit.xml", "--markdown", markdown]

        # The log will quote queries and hits, which the runner must not take for its own commands.
        token = secrets.token_hex()
        print(f"::stop-commands::{token}", flush=True)
        status = subprocess.call([sys.executable, "-P", "-m", "searchproof", *arguments, *outputs], stderr=sys.stdout)
        print(f"\n::{token}::", flush=True)

        verdicts = {0: "pass", 1: "fail", 3: "inconclusive"} if markdown.exists() else {3: "inconclusive"}
        if markdown.exists():
            append("GITHUB_STEP_SUMMARY", markdown.read_text(encoding="utf-8"))
        if status in verdicts:
            finish(verdicts[status], status, f"The verdict is {verdicts[status]}.")
        finish("error", status if status > 1 else 2, f"No verdict (exit status {status}). The log says why.")

    - name: Upload the results
      if: always() && inputs.artifact != '' && steps.prove.outputs.results != ''
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.prove.outputs.results }}
        if-no-files-found: ignore
