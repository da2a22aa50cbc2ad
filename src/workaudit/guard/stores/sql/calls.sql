-- What a guarded call does. Each statement is one commit, and is safe to send twice.
-- now_us() is the store's clock.

-- name: state_now
case when state = 'running' and lease_expires_at <= now_us() then 'unknown' else state end

-- name: find
-- A result that arrived after its attempt had been released still answers for the key.
select {state_now} as state, must_match, result, attempt_id, sends, error, ran_as, context, ended_at, sent_as
from workaudit_guard_attempts
where key = :key and (seat = '' or state = 'completed') and expired_at is null;

-- name: find_arguments
select arguments from workaudit_guard_attempts
where key = :key and (seat = '' or state = 'completed') and expired_at is null
order by state <> 'completed', attempt_id;

-- name: claim
insert into workaudit_guard_attempts (
    key, seat, attempt_id, state, started_at, lease_expires_at, resend_until,
    worker_id, tool, scope, label, arguments, must_match, likeness, told_apart, ran_as, context, sent_as
)
select
    :key, '', :attempt_id, 'running', now_us(), now_us() + :lease, now_us() + cast(:resend_for as bigint),
    :worker_id, :tool, :scope, :label, :arguments, :fingerprint, :likeness, :told_apart, :ran_as, :context, :sent_as
where {is_clear}
-- The same attempt again: its first claim was stored, but the reply was lost.
on conflict (key, seat) do update set lease_expires_at = excluded.lease_expires_at
where workaudit_guard_attempts.attempt_id = excluded.attempt_id;

-- name: refuse
-- The seat is the fingerprint, or "lookalike", so a model that repeats one mistake leaves one row.
insert into workaudit_guard_attempts (
    key, seat, attempt_id, state, started_at, ended_at,
    worker_id, tool, scope, label, arguments, must_match, likeness, error
)
values (
    :key, :seat, :attempt_id, 'refused', now_us(), now_us(),
    :worker_id, :tool, :scope, :label, :arguments, :fingerprint, '', :error
)
on conflict (key, seat) do nothing;

-- name: expire
update workaudit_guard_attempts set seat = attempt_id, expired_at = now_us()
where key = :key and attempt_id = :attempt_id and expired_at is null;

-- name: last_expired
select attempt_id from workaudit_guard_attempts where key = :key and expired_at is not null
order by expired_at desc, attempt_id limit 1;

-- name: resend
update workaudit_guard_attempts
set state = 'running', sends = sends + 1, lease_expires_at = now_us() + :lease, ended_at = null, worker_id = :worker_id
where key = :key and attempt_id = :attempt_id and sends = :sends and {state_now} = 'unknown'
    -- The request has a whole lease in which to arrive before the destination forgets the key.
    and now_us() + :lease < resend_until;

-- name: renew
update workaudit_guard_attempts
set lease_expires_at = now_us() + :lease
where key = :key and attempt_id = :attempt_id and sends = :sends and state = 'running';

-- name: complete
-- A result is a fact, however late and whatever was concluded in the meantime.
update workaudit_guard_attempts
set state = 'completed', ended_at = now_us(), result = :result, error = :error, receipt_id = :receipt_id,
    resolved_by = null, reason = null
where key = :key and attempt_id = :attempt_id and (state <> 'completed' or result is null);

-- name: end
update workaudit_guard_attempts
set state = :state, ended_at = now_us(), result = :result, error = :error
where key = :key and attempt_id = :attempt_id and sends = :sends and state = 'running';

-- name: release
update workaudit_guard_attempts
set state = 'released', seat = attempt_id, ended_at = now_us(), error = :error
where key = :key and attempt_id = :attempt_id and sends = :sends and state = 'running';

-- name: resolve
update workaudit_guard_attempts
set state = :state, seat = case when :state = 'released' then attempt_id else seat end, ended_at = now_us(),
    result = :result, error = :error, receipt_id = :receipt_id, resolved_by = :resolved_by, reason = :reason
where key = :key and attempt_id = :attempt_id and sends = :sends and {state_now} = 'unknown';
