-- Snapshots that an audit began and never committed. The verdicts may then be an earlier audit's.
select source, snapshot_id
from {int_workaudit__cuts}
where audit_id > (select coalesce(max(audit_id), 0) from {hist_workaudit__snapshots})
