"""Rules: is anything in the answers that must not be there?

`queries` and `cases` say what is asked. `asking` sends it, and `checks` holds every answer to the rules, with
`conditions` and `order` for two of them. `experiments` compares answers with each other, and `probes` goes looking for
a violation. All of them count in `tally`, from which `report` is made.
"""
