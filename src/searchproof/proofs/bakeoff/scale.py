"""The one question that every judge answers, and the four steps in which people and models answer it."""

QUESTION = "Would you open the right page from this list?"
GRADES = (
    "No: nothing here leads to it",
    "Unlikely: related, but not the right page",
    "Probably: it is there, but I would have to look",
    "Yes: it is plainly there, near the top",
)
TOP_GRADE = len(GRADES) - 1
