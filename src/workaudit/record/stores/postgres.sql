-- name: create
create table if not exists workaudit_events (
    event text not null,
    occurred_at timestamptz not null,
    work_id text,
    task text,
    queue text,
    attempt_id text,
    worker_id text,
    lease_expires_at timestamptz,
    available_at timestamptz,
    expires_at timestamptz,
    held_in jsonb,
    precedes jsonb,
    next_id text,
    next_task text,
    loaded_at timestamptz not null default now()
);
alter table workaudit_events
    add column if not exists due_at timestamptz,
    add column if not exists release text,
    add column if not exists parent_id text,
    add column if not exists labels jsonb,
    add column if not exists is_unacked boolean,
    add column if not exists published_by text;
create index if not exists workaudit_events_loaded_at on workaudit_events (loaded_at)

-- name: is_current
select count(*) from pg_attribute where attrelid = to_regclass('workaudit_events') and attname = 'labels'

-- name: append
insert into workaudit_events
select stamped.*
from jsonb_array_elements(cast(%s as jsonb)) as line,
    jsonb_populate_record(cast(null as workaudit_events), line || jsonb_build_object('loaded_at', now())) as stamped

-- name: name_session
-- Not behind a pooler, whose session outlives its client. The server drops a dead machine's within a lease.
select
    set_config('application_name', %s, false),
    set_config('tcp_keepalives_idle', '5', false),
    set_config('tcp_keepalives_interval', '2', false),
    set_config('tcp_keepalives_count', '3', false)
where pg_backend_pid() = %s

-- name: next_cursor
-- The floor only spares a scan. It rises once every transaction that the last reading could not see has ended.
select
    json_build_object(
        'snapshot', cast(pg_current_snapshot() as text),
        'xmax', cast(pg_snapshot_xmax(pg_current_snapshot()) as text),
        'read_at', now(),
        'floor', case
            when pg_snapshot_xmin(pg_current_snapshot()) >= pg_snapshot_xmax(cast(%(snapshot)s as pg_snapshot))
                then cast(%(read_at)s as timestamptz) - interval '1 minute'
            when pg_snapshot_xmin(pg_current_snapshot()) = pg_snapshot_xmax(pg_current_snapshot())
                then now() - interval '1 minute'
            else cast(%(floor)s as timestamptz)
        end,
        'newest', (select max(loaded_at) from workaudit_events)
    ),
    cast(%(newest)s as timestamptz) is null
    or exists (select from workaudit_events where loaded_at = cast(%(newest)s as timestamptz))

-- name: read
-- A row's xmin is the low half of its transaction's number. Rows may be read twice, so the last few always are.
select loaded_at, cast(json_strip_nulls(row_to_json(workaudit_events)) as text) from workaudit_events
where loaded_at >= coalesce(cast(%(floor)s as timestamptz), '-infinity') and (
    loaded_at > coalesce(cast(%(read_at)s as timestamptz) - interval '1 second', '-infinity')
    or not pg_visible_in_snapshot(
        (%(xmax)s::bigint - ((%(xmax)s::bigint - xmin::text::bigint) & 4294967295))::text::xid8,
        cast(%(snapshot)s as pg_snapshot)
    )
)

-- name: delete_before
delete from workaudit_events where loaded_at < %s
