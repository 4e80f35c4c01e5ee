"""Applies what any target's table says about its price, and about the back ends that must answer."""

from msgspec import structs

from searchproof.core.errors import InputError
from searchproof.core.search import Answer
from searchproof.core.wording import listed
from searchproof.targets.protocols import Target


def priced(answer: Answer, target: Target) -> Answer:
    """Returns the answer priced at the target's `cost_per_query`, unless the reply itself said what was charged."""
    if answer.cost.money or answer.failure or not target.options.cost_per_query:
        return answer
    return structs.replace(answer, cost=structs.replace(answer.cost, money=target.options.cost_per_query))


def check_sources(answer: Answer, target: Target) -> None:
    """Raises if the answer came from other back ends than the target's `require_sources`."""
    required, said = target.options.require_sources, answer.meta.get("sources_ok")
    if required is None or answer.failure or (isinstance(said, list) and set(map(str, said)) == set(required)):
        return
    found = f"sources_ok = [{listed(said, 20)}]" if isinstance(said, list) else "no list of sources_ok"
    raise InputError(
        f"{target.name} answered with {found}, but its require_sources is [{listed(required, 20)}].",
        "Switch on exactly the required sources, or correct require_sources, then run again.",
    )
