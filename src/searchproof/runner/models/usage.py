"""What was spent on a model. A bake-off stores it, and reads it back without loading the client."""

from msgspec import Struct

from searchproof.core.wording import count, money


class Usage(Struct, frozen=True):
    """What was spent on a model."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    money: float | None = None

    def __str__(self) -> str:
        spent = f"{count(self.calls, 'call')}, {self.input_tokens:,} tokens in and {self.output_tokens:,} out"
        if self.money is None:
            return f"{spent}; --input-price and --output-price make that a cost"
        return f"{spent}, costing {money(self.money)}"


def total_usage(earlier: Usage | None, now: Usage | None) -> Usage | None:
    if earlier is None or now is None:
        return now or earlier
    costs = [usage.money for usage in (earlier, now) if usage.money is not None]
    return Usage(
        earlier.calls + now.calls,
        earlier.input_tokens + now.input_tokens,
        earlier.output_tokens + now.output_tokens,
        sum(costs) if costs else None,
    )
