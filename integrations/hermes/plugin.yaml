name: evolve
version: 0.1.0
description: Brings back the lesson when a command fails again.
provides_hooks: [pre_tool_call, post_tool_call, transform_tool_result, pre_llm_call, pre_verify, on_session_end, subagent_start, subagent_stop]
