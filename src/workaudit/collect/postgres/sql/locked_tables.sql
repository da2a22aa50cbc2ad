-- The tables and views that this transaction has touched, and that its role may lock.
select distinct format('%I.%I', namespace.nspname, class.relname)
from pg_catalog.pg_locks as held
inner join pg_catalog.pg_class as class on held.relation = class.oid
inner join pg_catalog.pg_namespace as namespace on class.relnamespace = namespace.oid
where
    held.pid = pg_backend_pid()
    and class.relkind in ('r', 'p', 'v')
    and namespace.nspname <> 'pg_catalog'
    and has_schema_privilege(namespace.oid, 'usage')
    and has_table_privilege(class.oid, 'select')
