-- name: session
select pg_backend_pid();

-- name: configure
-- A claim must outlive a crash of the server, and a lost race for a key is no error.
select set_config(name, wanted, false)
from (
    values
        ('synchronous_commit', 'on', current_setting('synchronous_commit') = 'off'),
        ('default_transaction_isolation', 'read committed', current_setting('default_transaction_isolation') <> 'read committed')
) as settings (name, wanted, is_wrong)
where is_wrong;

-- name: begin_writing
-- As configure, for one transaction.
begin isolation level read committed;
select set_config('synchronous_commit', 'on', true) where current_setting('synchronous_commit') = 'off';

-- name: store_exists
select count(*) from pg_class where relname = 'workaudit_guard_store' and pg_table_is_visible(oid);

-- name: begin_creating
begin isolation level read committed;
-- Processes that start together take turns. The number is "workaudi" in ASCII.
select pg_advisory_xact_lock(8606223218449081449);
-- Every other process queues behind an upgrade that waits for a long reader.
set local lock_timeout = '5s';

-- name: upgrade_to_3
{add_format_3};

drop function if exists workaudit_guard_is_clear;

-- Alike claims take turns, and a function reads afresh once it has its turn. One statement would not.
create function workaudit_guard_is_clear(
    _key text, _unscoped text, _low text, _high text, _judged bigint, _opened text
) returns boolean language plpgsql
-- The planner takes a range to be a good part of the table, and would spend milliseconds preparing for that.
set enable_seqscan = off set max_parallel_workers_per_gather = 0 set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    perform pg_advisory_xact_lock(hashtextextended(_unscoped, 0));
    return {nothing_new_is_alike};
end
$$;

-- name: is_clear
workaudit_guard_is_clear(:key, :unscoped, :low, :high, :judged, :opened)

-- name: begin_reading
begin isolation level repeatable read read only;
