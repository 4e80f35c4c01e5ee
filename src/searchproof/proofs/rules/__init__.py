"""Rules: is anything in the answers that must not be there?

`queries` and `cases` say what is asked. `asking` sends it, and `checks` holds every answer to the rules, with
`conditions`, `order` and `chunks` for some of them. `experiments` and `filters` compare answers with each other,
`typed` tries what people type, and `probes` goes looking for a violation. `reply` has the rules of the rest of a reply,
each in a file of its own. All of them count in `tally`, from which `report` is made.
"""
