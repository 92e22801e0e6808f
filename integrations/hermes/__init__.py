"""Passes Hermes' events to `evolve hook hermes`, and puts a lesson into the result of the call that failed."""

from __future__ import annotations

import json
import logging
import os
import subprocess
from pathlib import Path
from typing import Any

PATIENCE_S = 5
# The rest of an event, such as the whole conversation, is of no use to the hook.
EXTRA = (
    "tool_call_id",
    "result",
    "status",
    "error_message",
    "duration_ms",
    "user_message",
    "is_first_turn",
    "model",
    "platform",
    "completed",
    "interrupted",
)

logger = logging.getLogger(__name__)
# Lessons by session, from post_tool_call until something that the model reads can carry them.
waiting: dict[str, list[str]] = {}


def chat_type() -> str:
    """The kind of chat on a gateway, which keeps private notes out of groups."""
    try:
        from gateway.session_context import get_session_env  # type: ignore[import-not-found]
    except ImportError:
        return ""
    # The key is agent:PROFILE:PLATFORM:TYPE:...
    return "".join(get_session_env("HERMES_SESSION_KEY", "").split(":")[3:4])


def tell(name: str, event: dict[str, Any]) -> dict[str, Any]:
    """The hook's answer. Any fault is no answer."""
    try:
        settings = Path(__file__).with_name("launch.json")
        launch: dict[str, Any]
        launch = json.loads(settings.read_bytes()) if settings.exists() else {"command": "evolve"}
        extra = {key: event[key] for key in EXTRA if key in event}
        payload = {
            "hook_event_name": name,
            "session_id": event.get("session_id"),
            "cwd": os.getcwd(),
            "tool_name": event.get("tool_name"),
            "tool_input": event.get("args"),
            "extra": {**extra, "chat_type": chat_type(), "evolve_delivers": True},
        }
        done = subprocess.run(
            [launch["command"], "hook", "hermes"],
            input=json.dumps(payload, default=str, ensure_ascii=False).encode(errors="replace"),
            env={**os.environ, **launch.get("env", {})},
            capture_output=True,
            timeout=PATIENCE_S,
            check=True,
        )
        return dict(json.loads(done.stdout.strip() or b"{}"))
    except (OSError, ValueError, TypeError, KeyError, subprocess.SubprocessError) as error:
        logger.warning("evolve: %s; run `evolve doctor`", error)
        return {}


def pre_tool_call(**event: Any) -> dict[str, str] | None:
    answer = tell("pre_tool_call", event)
    if answer.get("decision") == "block":
        return {"action": "block", "message": answer["reason"]}
    return None


def post_tool_call(**event: Any) -> None:
    if lesson := tell("post_tool_call", event).get("context"):
        waiting.setdefault(event.get("session_id", ""), []).append(lesson)


def transform_tool_result(result: object = None, session_id: str = "", **_: Any) -> str | None:
    if not isinstance(result, str) or not (lessons := "\n".join(waiting.pop(session_id, []))):
        return None
    try:
        # Hermes parses the result again, so an object has to stay one.
        return json.dumps({**json.loads(result), "evolve": lessons}, ensure_ascii=False)
    except (ValueError, TypeError):
        return f"{result}\n\n{lessons}"


def pre_llm_call(**event: Any) -> dict[str, str] | None:
    parts = [*waiting.pop(event.get("session_id", ""), []), tell("pre_llm_call", event).get("context")]
    context = "\n".join(filter(None, parts))
    return {"context": context} if context else None


def on_session_end(**event: Any) -> None:
    tell("on_session_end", event)


def register(ctx: Any) -> None:
    for hook in (pre_tool_call, post_tool_call, transform_tool_result, pre_llm_call, on_session_end):
        ctx.register_hook(hook.__name__, hook)
