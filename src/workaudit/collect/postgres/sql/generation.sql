-- A text that changes when these tables are made anew or truncated, or their ids start again. A rewrite changes it too.
with tables as (
    select oid from pg_catalog.pg_class where oid = any(%s::text[]::regclass[]) and not relispartition
),

files as (
    select relfilenode, relpersistence
    from pg_catalog.pg_class
    where
        oid in (select oid from tables)
        or (
            relkind = 'S'
            and oid in (
                select objid from pg_catalog.pg_depend
                where classid = 'pg_catalog.pg_class'::regclass and refobjid in (select oid from tables)
            )
        )
)

select concat_ws(
    ' ',
    (select system_identifier from pg_catalog.pg_control_system()),
    string_agg(relfilenode::text, ' ' order by relfilenode),
    -- A crash empties an unlogged table. It also resets the server's statistics, which a clean restart keeps.
    case when bool_or(relpersistence = 'u') then (select stats_reset from pg_catalog.pg_stat_archiver) end
)
from files
