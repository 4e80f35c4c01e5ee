"""Each provider's SDK as one function from a prompt to a reply. No temperature is set: newer models refuse one."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from searchproof.config.environment import expand
from searchproof.core import secrets
from searchproof.core.errors import InputError, TargetError
from searchproof.core.imports import import_extra
from searchproof.targets.failures import WRONG_SHAPE
from searchproof.targets.http.messages import Response

_OUT_OF_TOKENS = ("length", "max_tokens")
_FINISHED = ("stop", "eos", "eos_token", "stop_sequence", None)  # as the servers with OpenAI's API spell it


@dataclass(frozen=True)
class Task:
    """What a model is told, and the JSON that it must answer with."""

    name: str
    instructions: str
    schema: Mapping[str, Any]


@dataclass(frozen=True)
class Reply:
    text: str
    cut_short: str | None  # the reason, if the model refused or did not finish
    input_tokens: int
    output_tokens: int


@dataclass(frozen=True)
class Model:
    name: str  # as in openai:MODEL
    server: str
    timeout_s: float
    ask: Callable[[Task, str], Reply]


@contextmanager
def open_model(name: str, base_url: str | None, timeout_s: float, max_tokens: int) -> Iterator[Model]:
    provider, _, model = name.partition(":")
    if provider not in _PROVIDERS or not model:
        raise InputError(f'"{name}" is not a model.', "Write it like openai:MODEL or anthropic:MODEL.")
    url, key = _server_and_key(name, provider.upper(), base_url)
    sdk, (client_class, send) = import_extra(provider, provider), _PROVIDERS[provider]

    def ask(task: Task, prompt: str) -> Reply:
        with _sdk_errors(sdk):
            reply = send(client, model, task, prompt, max_tokens)
        if reply.cut_short not in _OUT_OF_TOKENS:
            return reply
        limit = f"{reply.cut_short} (raise --max-tokens from {max_tokens:,}, since its reasoning counts too)"
        return replace(reply, cut_short=limit)

    with getattr(sdk, client_class)(base_url=url, api_key=key, max_retries=0, timeout=timeout_s) as client:
        yield Model(name, secrets.public_url(str(client.base_url)), timeout_s, ask)


def _openai(client: Any, model: str, task: Task, prompt: str, max_tokens: int) -> Reply:
    completion = client.chat.completions.create(
        model=model,
        messages=[{"role": "system", "content": task.instructions}, {"role": "user", "content": prompt}],
        response_format={
            "type": "json_schema",
            "json_schema": {"name": task.name, "schema": task.schema, "strict": True},
        },
        max_completion_tokens=max_tokens,
    )
    choice, usage = completion.choices[0], completion.usage
    stop = "refusal" if choice.message.refusal else choice.finish_reason
    return Reply(
        str(choice.message.refusal or choice.message.content or ""),
        None if stop in _FINISHED else stop,
        int(usage.prompt_tokens or 0) if usage else 0,
        int(usage.completion_tokens or 0) if usage else 0,
    )


def _anthropic(client: Any, model: str, task: Task, prompt: str, max_tokens: int) -> Reply:
    message = client.messages.create(
        model=model,
        system=task.instructions,
        messages=[{"role": "user", "content": prompt}],
        output_config={"format": {"type": "json_schema", "schema": task.schema}},
        max_tokens=max_tokens,
    )
    return Reply(
        "".join(block.text for block in message.content if block.type == "text"),
        None if message.stop_reason in ("end_turn", None) else message.stop_reason,
        int(message.usage.input_tokens or 0) if message.usage else 0,
        int(message.usage.output_tokens or 0) if message.usage else 0,
    )


_PROVIDERS = {"openai": ("OpenAI", _openai), "anthropic": ("Anthropic", _anthropic)}


def _server_and_key(name: str, provider: str, base_url: str | None) -> tuple[str | None, str]:
    """Returns the server's URL, or None for the provider's own, and the key. Only the provider's own needs a key."""
    url = expand(base_url or secrets.from_environment(f"{provider}_BASE_URL") or "")
    if url and not url.startswith(("http://", "https://")):
        example = "http://localhost:8080" + ("" if provider == "ANTHROPIC" else "/v1")  # Anthropic's SDK adds the /v1
        raise InputError(f'"{secrets.public_url(url)}" is not an HTTP URL.', f"Write it like {example}.")
    key = secrets.from_environment(f"{provider}_API_KEY", credential=True)
    if not key and not url:
        raise InputError(
            f"{name} needs a key, but {provider}_API_KEY is not set.",
            f"Set it with export {provider}_API_KEY=..., or name a server of your own with --base-url.",
        )
    return url or None, (key or "none").strip()


@contextmanager
def _sdk_errors(sdk: ModuleType) -> Iterator[None]:
    """Turns the errors of either SDK into `TargetError`. The runner does the retrying."""
    try:
        yield
    except sdk.APIStatusError as error:
        status, body = error.status_code, error.response.content
        failure = Response(status, body, error.response.headers).error()
        final = status in (401, 402, 403, 404) or b"insufficient_quota" in body
        message = failure.message.replace("the target", "the model's server", 1)
        raise TargetError(
            failure.kind, message, failure.outage or status >= 500, final, failure.retry_after_s
        ) from None
    except sdk.APITimeoutError:
        raise TargetError("timeout", "the model gave no answer within its time limit.", outage=True) from None
    except sdk.APIConnectionError as error:
        where = urlsplit(secrets.public_url(str(error.request.url))).netloc
        raise TargetError("refused", f"the connection to the model at {where} failed.", outage=True) from None
    except (sdk.APIError, *WRONG_SHAPE):
        raise TargetError("unreadable", "the reply is not in the shape of that API.") from None
