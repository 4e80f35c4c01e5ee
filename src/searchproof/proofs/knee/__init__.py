"""What is the highest load at which search is both fast and right?

`data` gets the target ready and works out the right answers, `ramp` holds one rate after another, and `report` says
what limited the target.
"""
