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
insert into workaudit_guard_store (format_version, salt) values (:format_version, :salt);

-- name: read_store
select format_version, salt from workaudit_guard_store;
