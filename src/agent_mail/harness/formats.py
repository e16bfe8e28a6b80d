"""Each harness's names for the events, and the shapes of its answers."""

from __future__ import annotations

_SHARED = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PostToolUse": "tool",
    "Stop": "stop",
    "SessionEnd": "end",
}

# Gemini CLI and Cursor have no event after a compaction, so `compact` defers the brief to the next one.
EVENTS = {
    "claude": _SHARED,
    "codex": _SHARED,
    "gemini": {
        "SessionStart": "start",
        "BeforeAgent": "prompt",
        "AfterTool": "tool",
        "AfterAgent": "stop",
        "PreCompress": "compact",
    },
    "cursor": {"sessionStart": "start", "postToolUse": "tool", "stop": "stop", "preCompact": "compact"},
}


def nothing(event_name: str) -> dict[str, object]:
    return {"continue": True} if event_name == "beforeSubmitPrompt" else {}


def context(harness: str, event_name: str, text: str) -> dict[str, object]:
    if harness == "cursor":
        return {"additional_context": text}
    return {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": text}}


def block(harness: str, text: str) -> dict[str, object]:
    return {"followup_message": text} if harness == "cursor" else {"decision": "block", "reason": text}


def trouble(harness: str, event_name: str, text: str) -> dict[str, object]:
    """Shown to the user, not the model. Cursor has no key for it, and logs stderr."""
    return nothing(event_name) if harness == "cursor" else {"systemMessage": text}
