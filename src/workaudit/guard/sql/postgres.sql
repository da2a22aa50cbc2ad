-- name: configure
-- A claim must outlive a crash of the server, and a lost race for a key is no error.
select set_config(name, wanted, false)
from (
    values
        ('synchronous_commit', 'on', current_setting('synchronous_commit') = 'off'),
        ('default_transaction_isolation', 'read committed', current_setting('default_transaction_isolation') <> 'read committed')
) as settings (name, wanted, is_wrong)
where is_wrong;

-- name: store_exists
select count(*) from pg_class where relname = 'workaudit_guard_store' and pg_table_is_visible(oid);

-- name: begin_creating
begin;
-- Processes that start together take turns. The number is "workaudi" in ASCII.
select pg_advisory_xact_lock(8606223218449081449);

-- name: begin_reading
begin isolation level repeatable read read only;
