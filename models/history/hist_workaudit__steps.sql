-- Building this brings history to today's format, and begins an audit. Each later step adds its name.
{{ workaudit.begin_audit() }}

select audit_id, cast('begun' as {{ workaudit.sql_type('text') }}) as step
from ({{ workaudit.next_audit(workaudit.stored('steps'), workaudit.stored('snapshots')) }}) as next_audit
{{ workaudit.nothing_if_dry() }}
