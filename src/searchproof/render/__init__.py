"""A `Report` as terminal text, JUnit, Markdown or HTML. No renderer knows any proof."""
