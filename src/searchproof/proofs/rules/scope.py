"""Which rules a run has, and which of them its settings leave nothing to check."""

from collections.abc import Sequence

from searchproof.config.built_in_rules import BUILT_IN
from searchproof.config.rules import RulesSettings
from searchproof.files.corpus import Corpus
from searchproof.proofs.rules.cases import DEMANDS, RuleCase
from searchproof.proofs.rules.conditions import Condition
from searchproof.proofs.rules.tally import RuleTally, Tallies
from searchproof.targets.protocols import Traits


def tallies_for(
    settings: RulesSettings, conditions: Sequence[Condition], cases: Sequence[RuleCase], corpus: Corpus | None
) -> Tallies:
    """Returns a tally for each rule, the user's own first."""
    own = [
        RuleTally(condition.name, f"every hit has {condition.sql.strip()}", condition=condition.sql)
        for condition in conditions
    ]
    own += [RuleTally(name, demand) for name, demand in DEMANDS.items() if any(name in case.rules for case in cases)]
    if settings.sorted_by or any(case.sorted_by for case in cases):
        own.append(RuleTally("sorted_by", "hits are in the order of the named column"))
    tallies = {tally.name: tally for tally in own} | {
        name: RuleTally(name, rule.demand) for name, rule in BUILT_IN.items()
    }
    for name in settings.skip:
        tallies[name].rule_out("it is listed in skip")
    if corpus is None:
        for name in ("unknown-ids", "stale-text"):
            tallies[name].rule_out("there is no corpus")
    if not (corpus and settings.collapse) and "collapse-broken" not in settings.skip:
        del tallies["collapse-broken"]
    if settings.sorted_by:
        tallies["out-of-order"].rule_out("sorted_by decides the order")
    if not settings.filters and not settings.param_field:
        for name in ("filter-broken", "filter-incomplete"):
            tallies[name].rule_out("no filters, and no params under [corpus], are named")
    return tallies


def settle_paging(tally: RuleTally, settings: RulesSettings, target: Traits) -> None:
    if settings.paging:
        target.require_paging()
    elif settings.paging is False:
        tally.rule_out("paging is false")
    elif target.pages is None:
        tally.rule_out("it is not known whether the target takes an offset; set paging = true if it does")
    elif not target.pages:
        tally.rule_out("the target has no {offset} or offset keyword")
