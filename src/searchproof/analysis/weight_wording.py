"""A ranking's weights, for people: a table of them, and a finding for each that has moved."""

from collections.abc import Sequence

from searchproof.analysis.features import Feature
from searchproof.analysis.weights import FOLLOWED, Fit, MovedWeight
from searchproof.core.evidence import Axis, Cell, Chart, Point, Series, Table
from searchproof.core.report import Finding
from searchproof.core.wording import percent

WEIGHT_CHANGED = "weight-changed"
_SWAMPED = 0.25  # the scale to which the other weights have shrunk


def weights_metric(fit: Fit) -> dict[str, float]:
    return {one.feature.name: one.weight for one in sorted(fit.weights, key=lambda one: -abs(one.weight))}


def weights_table(fit: Fit, before: Fit | None = None, *, suite: str = "", sides: Sequence[str] = ()) -> Table:
    """Lists what either fit follows. `sides` are their names, that of `before` first."""
    fits = [before, fit] if before else [fit]
    shown = {one.feature: one.weight for each in reversed(fits) for one in each.followed}
    by_feature = [{one.feature: one.weight for one in each.weights} for each in fits]
    rows: list[list[Cell]] = [
        [feature.name, _favoured(feature, weight), *(round(each[feature], 2) for each in by_feature)]
        for feature, weight in shown.items()
    ]
    note = f"The export's columns explain {percent(max(0, fit.explained))} of the order of the hits."
    note += " A weight of 1 would decide it alone." if fit.tells else " That is too little to judge it by."
    columns = ["feature", "what ranks higher", *(sides if before else ["weight"])]
    return Table(f"What the ranking follows{f' in {suite}' if suite else ''}", columns, rows, note)


def weights_chart(table: Table) -> Chart:
    """Draws a `weights_table`: a bar for each feature, and for each side."""
    series = [
        Series(side, [Point(str(row[0]), weight) for row in table.rows if isinstance(weight := row[place], float)])
        for place, side in enumerate(table.names[2:], 2)
    ]
    return Chart(table.title, "bars", series, y=Axis("weight"))


def weight_finding(moved: MovedWeight, suite: str) -> Finding:
    feature, before, now, _, other = moved
    beside = f", beside a match in `{other.column}`" if other else ""
    message = (
        f"The order of hits has changed: {_subject(feature)} {_change(moved)}{beside}. "
        f"Its weight in the ranking went from {before:.2f} to {now:.2f}."
    )
    if abs(now) >= FOLLOWED and feature.kind != "match":
        message += f" What ranks higher: {_favoured(feature, now)}."
    data = {"feature": feature.name, "before": before, "now": now, "suite": suite}
    data |= {"beside": other.name} if other else {}
    return Finding(WEIGHT_CHANGED, message, data=data)


def _change(moved: MovedWeight) -> str:
    _, before, now, scale, other = moved
    if abs(now) < min(FOLLOWED, abs(before) / 3):
        return "no longer counts" if abs(now) < FOLLOWED / 3 else "hardly counts any more"
    if abs(now) > abs(before) and scale < _SWAMPED and not other:
        return "now outweighs everything else"
    if abs(before) < FOLLOWED / 2:
        return "now counts, and did not before"
    if before * now < 0:
        return "now counts the other way"
    times = now / (before * (scale if other else max(scale, _SWAMPED)))
    return f"now counts {times:.2g} times as much" if times >= 1 else f"now counts only {times:.0%} as much"


def _subject(feature: Feature) -> str:
    subjects = {
        "match": f"a match in the field `{feature.column}`",
        "length": f"the length of `{feature.column}`" if feature.column else "a row's length",
        "number": f"`{feature.column}`",
        "date": f"newness, by `{feature.column}`,",
        "value": f"`{feature.name}`",
    }
    return subjects[feature.kind]


def _favoured(feature: Feature, weight: float) -> str:
    if_positive, if_negative = {
        "match": ("a match in it", "no match in it"),
        "length": ("a longer text", "a shorter text"),
        "number": ("a higher number", "a lower number"),
        "date": ("a newer date", "an older date"),
        "value": ("rows with that value", "rows without that value"),
    }[feature.kind]
    return if_positive if weight > 0 else if_negative
