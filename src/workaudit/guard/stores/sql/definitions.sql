-- What each tool's key is made of.

-- name: find_definition
select part, value from workaudit_guard_definitions where tool = :tool;

-- name: find_tools
select tool from workaudit_guard_definitions where part = :part order by tool;

-- name: define
insert into workaudit_guard_definitions (tool, part, value) values (:tool, :part, :value)
on conflict (tool, part) do nothing;
