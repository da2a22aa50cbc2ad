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
    add column if not exists labels jsonb;
create index if not exists workaudit_events_loaded_at on workaudit_events (loaded_at)

-- name: is_current
select count(*) from pg_attribute where attrelid = to_regclass('workaudit_events') and attname = 'labels'

-- name: append
insert into workaudit_events
select stamped.*
from jsonb_array_elements(cast(%s as jsonb)) as line,
    jsonb_populate_record(cast(null as workaudit_events), line || jsonb_build_object('loaded_at', now())) as stamped

-- name: read
select loaded_at, cast(json_strip_nulls(row_to_json(workaudit_events)) as text) from workaudit_events

-- name: delete_before
delete from workaudit_events where loaded_at < %s
