-- name: configure
-- FULL, because a claim that a power cut undoes is an effect done twice. fullfsync is what macOS needs for that.
pragma synchronous = full;
pragma fullfsync = on;
-- Rows are small, and each commit writes whole pages. This affects only a new file.
pragma page_size = 2048;

-- name: use_wal
pragma journal_mode = wal;

-- name: store_exists
select count(*) from sqlite_master where name = 'workaudit_guard_store';

-- name: begin_creating
begin immediate;

-- name: upgrade_to_3
{add_format_3};

-- name: is_clear
-- Writers take turns already.
{nothing_new_is_alike}

-- name: begin_reading
begin;
