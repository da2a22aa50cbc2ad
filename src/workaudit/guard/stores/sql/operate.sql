-- What `workaudit guard` does.

-- name: list
select *
from (
    select
        key, attempt_id, sends, tool, label, scope, {state_now} as state,
        started_at, ended_at, worker_id, error, receipt_id, resolved_by, reason, nullif({work_id}, key) as sent_as
    from workaudit_guard_attempts
    where key >= :prefix and key < :prefix || 'g'
) as attempts
where :state in ('all', state)
order by started_at, attempt_id;

-- name: declare_distinct
update workaudit_guard_attempts
set resolved_by = :resolved_by, reason = :reason, ended_at = now_us()
where key = :key and seat = 'lookalike';

-- name: old_attempts
-- A key goes whole or not at all, so that evidence never holds an outcome without its acceptance.
from workaudit_guard_attempts as attempt
where key >= :prefix and key < :prefix || 'g' and :tool in ('', tool) and ended_at <= :ended_before and not exists (
    select 1 from workaudit_guard_attempts as kept
    where kept.key = attempt.key and (kept.state in ('running', 'unknown') or kept.ended_at > :ended_before)
)

-- name: prunable
select count(distinct key) {old_attempts};

-- name: prune
delete {old_attempts};

-- name: prune_definitions
-- A tool with no action left may have any key. Which server has which name stays, as other names depend on it.
delete from workaudit_guard_definitions
where part not like 'server%' and tool not in (select distinct tool from workaudit_guard_attempts);

-- name: now
select now_us() from workaudit_guard_store;
