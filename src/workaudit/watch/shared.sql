-- name: limits
-- The server ends the session, and so frees the lock, when its process freezes or its host vanishes.
select set_config(name, wanted, false)
from (
    values
        ('idle_session_timeout', %(lease_ms)s), ('tcp_keepalives_idle', '5'), ('tcp_keepalives_interval', '2'),
        ('tcp_keepalives_count', '3')
) as limits (name, wanted)
inner join pg_settings using (name)

-- name: lock
select
    pg_try_advisory_lock(hashtext('workaudit watch'), hashtext(%(job)s)),
    exists (select 1 from pg_namespace where nspname = %(schema)s)

-- name: ping
select 1

-- name: schema
create schema {schema}

-- name: table
create table if not exists {schema}.workaudit_watch__memory (
    job text, name text, sources text[] not null, content bytea not null, saved_at timestamptz not null,
    primary key (job, name)
)

-- name: read
-- A job that has gained or lost a source goes on from where it was.
select content from {schema}.workaudit_watch__memory
where name = %(name)s and sources && %(sources)s
order by job = %(job)s desc, saved_at desc
limit 1

-- name: write
insert into {schema}.workaudit_watch__memory values (%(job)s, %(name)s, %(sources)s, %(content)s, now())
on conflict (job, name) do update set content = excluded.content, saved_at = excluded.saved_at
