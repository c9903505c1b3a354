"""Gives LiteLLM per-key limits without a database: the key `sk-rpm-3-x` may send 3 requests."""

from fastapi import Request
from litellm.proxy._types import UserAPIKeyAuth

FIELDS = {"rpm": "rpm_limit", "tpm": "tpm_limit", "par": "max_parallel_requests"}


async def auth(request: Request, api_key: str) -> UserAPIKeyAuth:
    match api_key.split("-"):
        case [_, kind, amount, *_] if kind in FIELDS:
            return UserAPIKeyAuth(api_key=api_key, **{FIELDS[kind]: int(amount)})
        case _:
            return UserAPIKeyAuth(api_key=api_key)
