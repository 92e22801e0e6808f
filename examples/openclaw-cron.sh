#!/bin/sh
# Has the agent log the lessons that it only jotted down, half an hour before the 23:00 digest.
set -eu

openclaw cron add \
  --name "evolve retrospective" \
  --cron "30 22 * * *" \
  --tz "${1:?give the time zone of the workspace, such as Asia/Shanghai}" \
  --session isolated \
  --no-deliver \
  --message "Call evolve__daily_review. For each note under unlogged that is a real lesson, call \
evolve__self_improvement_log with a concrete suggested_action. Do not send the review; evolve sends it later."
