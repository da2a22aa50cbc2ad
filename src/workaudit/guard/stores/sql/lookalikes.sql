-- Attempts under other keys that a call may be a repeat of. Its likeness without scope is :unscoped, and
-- :low to :high are the scopes that count: its own, or all if it has none.

-- name: alike
from workaudit_guard_attempts
where (likeness = :unscoped or likeness between :low and :high or left_as = :unscoped) and key <> :key

-- name: nothing_new_is_alike
-- The caller has looked at :judged of them. Another that has come since stops the claim.
(select count(*) {alike}) <= :judged
and (:caught_up or not exists (select 1 from workaudit_guard_attempts where likeness is null))

-- name: find_alike
select
    key, case when state = 'running' and lease_expires_at <= now_us() then 'unknown' else state end,
    scope, arguments, likeness
{alike};

-- name: is_declared_distinct
select 1 from workaudit_guard_attempts where key = :key and seat = 'lookalike' and resolved_by is not null;

-- name: leave_as
update workaudit_guard_attempts set left_as = :left_as where key = :key and attempt_id = :attempt_id;

-- name: rows_of_format_1
select key, attempt_id, state, tool, scope, label from workaudit_guard_attempts where likeness is null limit :rows;

-- name: set_likeness
update workaudit_guard_attempts set likeness = :likeness where key = :key and attempt_id = :attempt_id;
