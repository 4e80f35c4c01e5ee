"""The judge `openai:MODEL`, which grades each list on OpenAI's server or on a compatible one."""

from searchproof.core.imports import import_extra
from searchproof.proofs.bakeoff.judges import model
from searchproof.proofs.bakeoff.judges.session import Marks, Session

_FORMAT = {"type": "json_schema", "json_schema": {"name": "grade", "schema": model.SCHEMA, "strict": True}}


def judge(session: Session) -> Marks:
    url, key = model.server_and_key(session, "OPENAI")
    sdk = import_extra("openai", "openai")

    def ask(prompt: str) -> model.Reply:
        with model.sdk_errors(sdk):
            # No temperature: reasoning models refuse one.
            completion = client.chat.completions.create(
                model=session.argument,
                messages=[{"role": "system", "content": model.INSTRUCTIONS}, {"role": "user", "content": prompt}],
                response_format=_FORMAT,
                max_completion_tokens=model.MOST_TOKENS,
            )
            choice, usage = completion.choices[0], completion.usage
            stop = "refusal" if choice.message.refusal else choice.finish_reason
            return model.Reply(
                str(choice.message.refusal or choice.message.content or ""),
                None if stop in ("stop", None) else stop,
                int(usage.prompt_tokens or 0) if usage else 0,
                int(usage.completion_tokens or 0) if usage else 0,
            )

    with sdk.OpenAI(base_url=url, api_key=key, max_retries=0, timeout=session.settings.judge_timeout_s) as client:
        return model.judge_with(ask, str(client.base_url), session)
