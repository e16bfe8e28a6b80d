"""How Anthropic, OpenAI and Google refuse a request. The texts are those that their users have reported."""

from typing import NamedTuple


class Refusal(NamedTuple):
    """With status 200, the body is the last event of a stream."""

    status: int
    body: dict
    headers: dict


def anthropic(name, resets_at, now):
    def refusal(status, kind, message, headers=None):
        body = {"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_011CeGph"}
        return Refusal(status, body, {"x-should-retry": str(status == 429).lower(), **(headers or {})})

    invalid = "invalid_request_error"
    unified = {"status": "rejected", "reset": resets_at, "representative-claim": "five_hour"}
    unified |= {"5h-utilization": "1.0", "5h-reset": resets_at, "overage-status": "rejected"}
    return {
        "rate": refusal(
            429,
            "rate_limit_error",
            "This request would exceed the rate limit for your organization of 400,000 input tokens per minute.",
            {"retry-after": 1},
        ),
        "usage": refusal(
            429,
            "rate_limit_error",
            "This request would exceed your account's rate limit. Please try again later.",
            {"retry-after": resets_at - now} | {f"anthropic-ratelimit-unified-{k}": v for k, v in unified.items()},
        ),
        "credit": refusal(
            400,
            invalid,
            "Your credit balance is too low to access the Anthropic API. "
            "Please go to Plans & Billing to upgrade or purchase credits.",
        ),
        "spending": refusal(
            400,
            invalid,
            "You have reached your specified API usage limits. You will regain access on 2099-01-01 at 00:00 UTC.",
        ),
        "login": refusal(401, "authentication_error", "invalid x-api-key"),
        "overflow": refusal(400, invalid, "prompt is too long: 201429 tokens > 200000 maximum"),
        "history": refusal(400, invalid, "messages.429.content.0: Invalid `data` in `redacted_thinking` block"),
    }[name]


def responses(name, resets_at, _now):
    def refusal(status, kind, code, message, **more):
        return Refusal(status, {"error": {"message": message, "type": kind, "param": None, "code": code, **more}}, {})

    def in_stream(code, message):
        failed = {"id": "r", "status": "failed", "error": {"code": code, "message": message}}
        return Refusal(200, {"type": "response.failed", "response": failed}, {})

    invalid = "invalid_request_error"
    quota = "You exceeded your current quota, please check your plan and billing details."
    usage = refusal(429, "usage_limit_reached", None, "The usage limit has been reached")
    usage.body["error"] |= {"plan_type": "plus", "resets_at": resets_at}
    window = {"used-percent": 100, "window-minutes": 300, "reset-at": resets_at}
    usage.headers.update({f"x-codex-primary-{key}": value for key, value in window.items()})
    return {
        "rate": in_stream(
            "rate_limit_exceeded",
            "Rate limit reached for gpt-5 in organization org-x on tokens per min (TPM): "
            "Limit 30000, Used 29900, Requested 400. Please try again in 20ms.",
        ),
        "usage": usage,
        "credit": in_stream("insufficient_quota", quota),
        "spending": refusal(429, "insufficient_quota", "insufficient_quota", quota),
        "login": refusal(401, invalid, "invalid_api_key", "Incorrect API key provided: sk-dummy***odel."),
        "overflow": in_stream(
            "context_length_exceeded",
            "Your input exceeds the context window of this model. Please adjust your input and try again.",
        ),
        "history": refusal(
            400, invalid, "invalid_encrypted_content", "The encrypted content gAAA...429= could not be verified."
        ),
    }[name]


def gemini(name, resets_at, now):
    def refusal(status, kind, message, **details):
        listed = [{"@type": f"type.googleapis.com/google.rpc.{key}", **value} for key, value in details.items()]
        return Refusal(status, {"error": {"code": status, "message": message, "status": kind, "details": listed}}, {})

    def quota(period, seconds):
        return refusal(
            429,
            "RESOURCE_EXHAUSTED",
            "You exceeded your current quota, please check your plan and billing details.\n"
            f"Please retry in {seconds}s.",
            QuotaFailure={"violations": [{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel"}]},
            RetryInfo={"retryDelay": f"{seconds}s"},
        )

    invalid = "INVALID_ARGUMENT"
    return {
        "rate": quota("Minute", 1),
        "usage": quota("Day", resets_at - now),
        "login": refusal(
            400,
            invalid,
            "API key not valid. Please pass a valid API key.",
            ErrorInfo={"reason": "API_KEY_INVALID", "domain": "googleapis.com"},
        ),
        "history": refusal(400, invalid, "Function call is missing a thought_signature in functionCall parts."),
    }[name]
