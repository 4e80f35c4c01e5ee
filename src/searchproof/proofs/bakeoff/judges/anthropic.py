"""The judge `anthropic:MODEL`, which grades each list with one of Anthropic's models."""

from searchproof.core.imports import import_extra
from searchproof.proofs.bakeoff.judges import model
from searchproof.proofs.bakeoff.judges.session import Marks, Session


def judge(session: Session) -> Marks:
    url, key = model.server_and_key(session, "ANTHROPIC")
    sdk = import_extra("anthropic", "anthropic")

    def ask(prompt: str) -> model.Reply:
        with model.sdk_errors(sdk):
            # No temperature: newer models refuse one.
            message = client.messages.create(
                model=session.argument,
                system=model.INSTRUCTIONS,
                messages=[{"role": "user", "content": prompt}],
                output_config={"format": {"type": "json_schema", "schema": model.SCHEMA}},
                max_tokens=model.MOST_TOKENS,
            )
            return model.Reply(
                "".join(block.text for block in message.content if block.type == "text"),
                None if message.stop_reason in ("end_turn", None) else message.stop_reason,
                int(message.usage.input_tokens or 0) if message.usage else 0,
                int(message.usage.output_tokens or 0) if message.usage else 0,
            )

    with sdk.Anthropic(base_url=url, api_key=key, max_retries=0, timeout=session.settings.judge_timeout_s) as client:
        return model.judge_with(ask, str(client.base_url), session)
