-- The identifying values of some calls, to say which action a finding is about.
create or replace temporary macro values_in_hand(ids) as table
select coalesce(source, {source}) as source, tool_name, call_id, {names} as names, {identifying} as fields
from ({calls})
where arguments_digested is not true and call_id in (select unnest(from_json(ids, '["text"]')));
