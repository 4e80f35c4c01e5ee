import pytest

from searchproof import InputError
from searchproof.core.search import Query
from searchproof.targets.engines.base.statement import Statement


@pytest.mark.parametrize(
    ("sql", "text", "values"),
    [
        ("f({query}) limit {k}", "f(%s) limit %s", ["5% -or_'", "3"]),
        ("f('{query}', '{1,2}') % 2", "f(%s, '{1,2}') %% 2", ["5% -or_'"]),
        ("t ilike '%{query}%''s'", "t ilike %s", ["%5\\% -or\\_'%'s"]),
        ('/* {a} */ "{b}" = {query} -- {c}', '/* {a} */ "{b}" = %s -- {c}', ["5% -or_'"]),
        ("websearch_to_tsquery('english', {query})", "websearch_to_tsquery('english', %s)", ["5%  or_'"]),
    ],
)
def test_every_hole_becomes_a_parameter(sql, text, values):
    statement = Statement(sql, "it")
    assert (statement.text, statement.parameters(Query("5% -or_'", 3))) == (text, values)


@pytest.mark.parametrize("call", ["to_tsquery({query})", "TO_TSQUERY('simple', '{query}:*')"])
def test_a_function_that_reads_text_as_operators_is_refused(call):
    with pytest.raises(InputError, match="plainto_tsquery"):
        Statement(f"select id from t where v @@ {call}", "it")
