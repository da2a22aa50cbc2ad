-- name: configure
-- FULL, because a claim that a power cut undoes is an effect done twice. fullfsync is what macOS needs for that.
pragma synchronous = full;
pragma fullfsync = on;

-- name: use_wal
pragma journal_mode = wal;

-- name: store_exists
select count(*) from sqlite_master where name = 'workaudit_guard_store';

-- name: begin_creating
begin immediate;

-- name: begin_reading
begin;
