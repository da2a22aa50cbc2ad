-- The identifying values of some calls, to say which action a finding is about.
create or replace temporary macro values_in_hand(ids, earliest) as table
select coalesce(source, {source}) as source, tool_name, call_id, {names} as names, {identifying} as fields
from ({calls})
where
    arguments_digested is not true and call_id in (select unnest(from_json(ids, '["text"]')))
    -- Findings are shown latest first, so this spares most of a Parquet file. An export may round its times.
    and (started_at is null or started_at >= cast(earliest as timestamptz) - interval 1 second);
