-- The guard's store, the same on SQLite and Postgres. Times are microseconds since 1970, by the store's clock.

-- name: create_attempts
create table workaudit_guard_attempts (
    key text not null,
    -- Empty while this attempt holds the key. The primary key thus admits one holder: that is the lock.
    seat text not null,
    attempt_id text not null,
    -- running, completed, failed, unknown, released (known to have had no effect), or refused (it never ran)
    state text not null,
    -- Rises when an unknown call is sent again to a destination that deduplicates.
    sends integer not null default 1,
    started_at bigint not null,
    lease_expires_at bigint,
    ended_at bigint,
    resend_until bigint,
    worker_id text not null,
    tool text not null,
    scope text not null,
    -- The key's fields that are ids, readable, so that an operator can look the action up.
    label text not null,
    -- A stand-in for each argument that is not ignored, and one digest of those that must match.
    arguments text not null,
    fingerprint text not null,
    -- The name of the exception's class, or why a result was not stored. Never an exception's text.
    error text,
    receipt_id text,
    resolved_by text,
    reason text,
    result text,
    primary key (key, seat)
);

-- name: create_store
create table workaudit_guard_store (format_version integer not null, salt text not null);

-- name: describe_store
insert into workaudit_guard_store (format_version, salt) values (1, :salt);

-- name: read_store
select * from workaudit_guard_store;

-- name: upgrade_to_2
-- A blank line ends each step.
alter table workaudit_guard_store add column written_format integer not null default 2;

-- Equal for keys that differ only in spelling: a digest of the key's fields, then one of the scope if there is
-- one. Empty if it cannot be known.
alter table workaudit_guard_attempts add column likeness text;

-- How many alike actions the tool or a person declared to be others.
alter table workaudit_guard_attempts add column told_apart integer;

-- The likeness, without scope, of the key's fields as the tool left them, if it changed them.
alter table workaudit_guard_attempts add column left_as text;

-- Digests of the place and the body of the function that ran, if its name was all that named the tool.
alter table workaudit_guard_attempts add column ran_as text;

create index workaudit_guard_likeness on workaudit_guard_attempts (likeness);

create index workaudit_guard_left_as on workaudit_guard_attempts (left_as) where left_as is not null;

create table workaudit_guard_definitions (
    tool text not null,
    -- "key", "key NAMES" for one that was learnt from rows of format 1, "added NAME", "trait DIGEST",
    -- "server" for the MCP server whose tool has the plain name, or "server at DIGEST" for an address
    part text not null,
    -- The names of the key's fields, or a digest of the value that an added field had for earlier actions
    value text not null,
    primary key (tool, part)
);

-- name: add_format_3
-- Every call of an older program reads this column first. So one that is still connected starts nothing more,
-- and can still store the outcome of what it has started.
alter table workaudit_guard_attempts rename column fingerprint to must_match;

-- Marks of what the tool could act on besides its arguments, as JSON. Null before format 3.
alter table workaudit_guard_attempts add column context text;

-- When a finished attempt gave up its key, under the tool's expires_after.
alter table workaudit_guard_attempts add column expired_at bigint;

-- What stands for the key at the destination and in evidence, once an earlier action under the key has expired.
alter table workaudit_guard_attempts add column sent_as text;

-- Nothing says which MCP server ran the earlier actions, so every server keeps these tools' keys.
insert into workaudit_guard_definitions (tool, part, value)
select distinct tool, 'server', '' from workaudit_guard_attempts;

update workaudit_guard_store set format_version = 3, written_format = 3;

-- name: rows_of_format_1
select key, seat, state, tool, scope, label from workaudit_guard_attempts where likeness is null limit :rows;

-- name: set_likeness
update workaudit_guard_attempts set likeness = :likeness where key = :key and seat = :seat;
