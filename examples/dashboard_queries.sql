-- These run as they are on DuckDB, on Postgres with the schema on the search_path, and on views over an export.

-- Is anything wrong now, and how fresh is the answer?
select source, status, since, open_incidents, reason, current_timestamp - last_verified_at as age
from workaudit__source_status
order by status = 'ok', source;

-- Where does the accepted work sit?
select source, namespace, queued_count, leased_count, terminal_count,
    missing_count + duplicate_state_count + expired_lease_count + unverifiable_count as not_accounted_for
from workaudit__current_state
order by source, namespace;

-- Which ids are open, and what should I do?
select source, namespace, work_id, task, verdict, reason, opened_at, next_step
from workaudit__incidents
where state = 'open'
order by opened_at, source, namespace, work_id;

-- What is the evidence for one id?
select cutoff_at, source, namespace, ledger, counted_as, attempt_id, happened_at, worker_id, lease_expires_at
from workaudit__finding_rows
where work_id = '17'
order by cutoff_at desc, happened_at;

-- Is it getting better or worse?
select source, cutoff_at, open_count, oldest_open_seconds,
    open_count - lag(open_count) over (partition by source order by cutoff_at) as change
from workaudit__timeseries
order by source, cutoff_at;

-- When did new findings appear, and of what kind?
select source, cutoff_at, verdict, reason, count(*) as new_findings
from workaudit__findings
where first_seen_at = cutoff_at
group by source, cutoff_at, verdict, reason
order by cutoff_at desc, new_findings desc;

-- Which findings have cleared, and how long did they last?
select source, namespace, work_id, resolution, opened_at, closed_at - opened_at as lasted
from workaudit__incidents
where state = 'closed'
order by lasted desc;

-- Whose leases expire?
select source, worker_id, count(*) as expired_leases
from workaudit__finding_rows
inner join workaudit__current_state using (source, namespace, snapshot_id, cutoff_at)
where counted_as = 'expired_lease'
group by source, worker_id
order by expired_leases desc;

-- What is conserved, but failed, starved or overdue?
select source, namespace, attention, count(*) as ids
from workaudit__verdicts
where attention is not null
group by source, namespace, attention
order by ids desc;

-- Can I trust the audit's evidence?
select source, count(*) as snapshots, count(*) filter (where not is_coherent) as incoherent,
    max(skew_seconds) as worst_skew_seconds, max(seconds_since_previous) as longest_gap_seconds
from workaudit__timeseries
group by source
order by incoherent desc, source;

-- How soon is a fault found and ended, by task?
select source, task, sum(detected) as detected,
    sum(mean_seconds_to_detect * detected) / sum(detected) as seconds_to_detect,
    sum(mean_seconds_to_resolve * resolved) / nullif(sum(resolved), 0) as seconds_to_resolve
from workaudit__daily
where detected > 0
group by source, task;

-- The same by label, here team. Only incidents keep labels.
select source, cast(labels as json) ->> 'team' as team, count(*) as detected,
    avg(extract(epoch from confirmed_at) - extract(epoch from accepted_at)) as seconds_to_detect,
    avg(extract(epoch from closed_at) - extract(epoch from confirmed_at)) as seconds_to_resolve
from workaudit__incidents
where confirmed_at is not null
group by 1, 2;
