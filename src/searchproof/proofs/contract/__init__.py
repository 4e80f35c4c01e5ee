"""Golden contracts: does every build, deploy and port still answer the same?

`suites` and `cases` say what is asked, and `places` who answers. `golden` and `commit` keep the records.
`compare` judges one answer, `replay` a whole suite, and `findings` tells what changed.
"""
