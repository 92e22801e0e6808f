"""Passes Hermes' events to `evolve hook hermes`, and puts a lesson into the result of the call that failed."""

from __future__ import annotations

import hashlib
import json
import logging
import os
import subprocess
import threading
from pathlib import Path
from typing import Any

PATIENCE_S = 5
OPENING, CLOSING = "<evolve-recall>", "</evolve-recall>"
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
# Where each running subagent was started. Its own thread knows nothing of the chat.
subagents: dict[str, dict[str, str]] = {}


def session_variable(name: str) -> str:
    try:
        from gateway.session_context import get_session_env  # type: ignore[import-not-found]
    except ImportError:
        return ""
    return str(get_session_env(name, ""))


def working_folder() -> str:
    """A gateway's process runs in Hermes' own folder, and its agent elsewhere."""
    try:
        from agent.runtime_cwd import resolve_agent_cwd  # type: ignore[import-not-found]
    except ImportError:
        return os.getcwd()
    return os.path.abspath(str(resolve_agent_cwd()))


def whereabouts(session_id: str) -> dict[str, str]:
    """The folder, and the kind of chat on a gateway, which keeps private notes out of groups."""
    # The key is agent:PROFILE:PLATFORM:TYPE:...
    chat_type = "".join(session_variable("HERMES_SESSION_KEY").split(":")[3:4])
    return subagents.get(session_id) or {"cwd": working_folder(), "chat_type": chat_type}


def still_in_context(history: list[dict[str, Any]]) -> list[str]:
    """Our earlier texts that the model still gets. Compaction drops some, and no event says so."""
    # Hermes keeps a prompt as it was typed, and beside it as it was sent.
    sent = (message.get("api_content") or message.get("content") for message in history)
    pieces = (piece for text in sent for piece in str(text).split(OPENING)[1:])
    return [piece.partition(CLOSING)[0] for piece in pieces if CLOSING in piece]


def would_ask() -> bool:
    """Whether Hermes puts a question to a person or else refuses. With approvals off it makes the call unasked."""
    try:
        from tools.approval import is_approval_bypass_active, request_tool_approval  # type: ignore[import-not-found]
    except ImportError:
        return False
    return callable(request_tool_approval) and not is_approval_bypass_active() and not os.getenv("HERMES_CRON_SESSION")


def tell(name: str, event: dict[str, Any], **more: object) -> dict[str, Any]:
    """The hook's answer. Any fault is no answer."""
    try:
        settings = Path(__file__).with_name("launch.json")
        launch: dict[str, Any]
        launch = json.loads(settings.read_bytes()) if settings.exists() else {"command": "evolve"}
        extra = {key: event[key] for key in EXTRA if key in event}
        extra |= {**whereabouts(event.get("session_id", "")), "evolve_delivers": True, **more}
        # Hermes reviews a conversation under the same session id, in a copy of its context.
        extra["background_review"] = threading.current_thread().name == "bg-review"
        payload = {
            "hook_event_name": name,
            "session_id": event.get("session_id"),
            "cwd": extra.pop("cwd"),
            "tool_name": event.get("tool_name"),
            "tool_input": event.get("args"),
            "extra": extra,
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
    decision, reason = answer.get("decision"), str(answer.get("reason"))
    if decision == "ask" and would_ask():
        # Hermes does not show the call, and without a key "always" would cover every rule for the tool.
        call = json.dumps(event.get("args"), default=str, ensure_ascii=False)
        key = hashlib.sha256(reason.encode(errors="replace")).hexdigest()[:16]
        return {"action": "approve", "message": f"{reason} The call: {call}", "rule_key": f"evolve:{key}"}
    if decision == "ask":
        return {"action": "block", "message": f"{OPENING}{reason} The owner cannot be asked here.{CLOSING}"}
    return {"action": "block", "message": reason} if decision == "block" else None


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
    history = event.get("conversation_history") or []
    # Hermes adds nothing to a prompt that has several parts, such as an image.
    delivers = not history or not isinstance(history[-1].get("content"), list)
    lessons = waiting.pop(event.get("session_id", ""), []) if delivers else []
    in_context = still_in_context([*history, *({"content": lesson} for lesson in lessons)])
    answer = tell("pre_llm_call", event, evolve_delivers=delivers, evolve_in_context=in_context)
    context = "\n".join(filter(None, [*lessons, answer.get("context")]))
    return {"context": context} if context else None


def pre_verify(**event: Any) -> dict[str, str] | None:
    answer = tell("pre_verify", event)
    return {"action": "continue", "message": str(answer.get("reason"))} if answer.get("decision") == "block" else None


def on_session_end(**event: Any) -> None:
    tell("on_session_end", event)


def subagent_start(parent_session_id: str = "", child_session_id: str = "", **_: Any) -> None:
    platform = session_variable("HERMES_SESSION_PLATFORM") or "cli"
    origin = {"platform": platform, **whereabouts(parent_session_id)}
    subagents[child_session_id] = {**origin, "parent_session_id": parent_session_id}


def subagent_stop(child_session_id: str = "", **_: Any) -> None:
    subagents.pop(child_session_id, None)


def register(ctx: Any) -> None:
    calls = (pre_tool_call, post_tool_call, transform_tool_result)
    for hook in (*calls, pre_llm_call, pre_verify, on_session_end, subagent_start, subagent_stop):
        ctx.register_hook(hook.__name__, hook)
