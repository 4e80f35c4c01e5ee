"""How a stage's figures are written."""

from searchproof.proofs.knee.stage import Stage


def rate(qps: float) -> str:
    return f"{qps:,.0f}" if qps >= 100 else f"{qps:.3g}"


def ms(value: float | None) -> str:
    if value is None:
        return "infinite"
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.3g} ms"


def share(recall: float) -> str:
    """Never rounds up to 1, since "all" and "nearly all" differ."""
    return f"{recall if recall == 1 else min(recall, 0.9999):.4f}"


def outcome(stage: Stage) -> str:
    return f"{stage.verdict}: {stage.limited_by}" if stage.limited_by else str(stage.verdict)


def stage_line(stage: Stage, measure: str) -> str:
    return f"{rate(stage.qps)} qps: p99 {ms(stage.p99_ms)}, {measure} {share(stage.recall)}, {outcome(stage)}"
