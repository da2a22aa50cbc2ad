-- Attempts under other keys that a call may be a repeat of. Its likeness without scope is :unscoped, and
-- :low to :high are the scopes that count: its own, or all if it has none. :opened is its likeness in the
-- scopes that are open, which is what it had before its tool said which of them count.

-- name: alike
from workaudit_guard_attempts
where (likeness = :unscoped or likeness = :opened or likeness between :low and :high or left_as = :unscoped)
    and key <> :key and expired_at is null

-- name: nothing_new_is_alike
-- The caller has looked at :judged of them. Another that has come since stops the claim.
(select count(*) {alike}) <= :judged

-- name: find_alike
select key, {state_now}, scope, arguments, likeness, ended_at {alike};

-- name: is_declared_distinct
select 1 from workaudit_guard_attempts where key = :key and seat = 'lookalike' and resolved_by is not null;

-- name: leave_as
update workaudit_guard_attempts set left_as = :left_as where key = :key and attempt_id = :attempt_id;
