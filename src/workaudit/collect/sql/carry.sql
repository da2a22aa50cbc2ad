-- DuckDB. Reads current_* and previous_*; makes the rows to add to each ledger (added_*), absent and summary.

create view current_open as
select namespace, work_id from current_queued
union all
select namespace, work_id from current_leased;

create view previous_finished as
select * from previous_terminal
where outcome is not null and reopened_at is null;

-- The big differences are tables, so that later joins are planned knowing how small they came out.
create table pruned as
select * from previous_finished anti join current_terminal using (namespace, work_id);

create table unlisted as
select * from previous_accepted anti join current_accepted using (namespace, work_id);

-- A job whose record stands, but not its outcome, is open again even if it is in no queue.
create view open_again as
select namespace, work_id from current_open
union all
select namespace, work_id from current_hints where is_unpruned;

-- An outcome is kept for a time, and for as long as its acceptance is listed.
-- Work that is open again was redriven, unless it had completed.
create table carried_terminal as
select * from pruned semi join open_again using (namespace, work_id)
where lower(outcome) = 'completed'
union all
select * from pruned anti join open_again using (namespace, work_id)
where recorded_at > getvariable('forget_before')
union all
select * from pruned
anti join open_again using (namespace, work_id)
semi join current_accepted using (namespace, work_id)
where recorded_at <= getvariable('forget_before');

create view placed as
select namespace, work_id from current_open
union all
select namespace, work_id from carried_terminal
union all
select namespace, work_id from current_terminal
where reopened_at is null and coalesce(recorded_at <= getvariable('cutoff'), true);

-- An acceptance is let go only with its outcome, or after a long time of being past knowing.
create table added_accepted as
with still_recorded as (
    select namespace, work_id from placed
    union all
    select namespace, work_id from current_terminal
),

closed as (
    select namespace, work_id from previous_finished
    union all
    select namespace, work_id from previous_absent
    where maybe_pruned_since <= getvariable('forget_before')
)

select * from unlisted semi join still_recorded using (namespace, work_id)
union all
select * from unlisted
anti join still_recorded using (namespace, work_id)
anti join closed using (namespace, work_id)
where acknowledged is not false and work_id is not null;

create view all_accepted as
select namespace, work_id, accepted_at, acknowledged from current_accepted
union all
select namespace, work_id, accepted_at, acknowledged from added_accepted;

create table unplaced as
select namespace, work_id, min(accepted_at) as accepted_at
from all_accepted anti join placed using (namespace, work_id)
where acknowledged is not false and accepted_at <= getvariable('cutoff') and work_id is not null
group by all;

create table absent as
with seen_before as (
    select *, true as was_seen from unplaced semi join previous_accepted using (namespace, work_id)
),

described as (
    select
        namespace,
        work_id,
        unplaced.accepted_at,
        hint.is_unpruned,
        earlier.maybe_pruned_since,
        coalesce(hint.retention_seconds, earlier.retention_seconds, old_hint.retention_seconds) as kept_for,
        coalesce(hint.runs_unseen, earlier.runs_unseen, old_hint.runs_unseen) as own_runs_unseen,
        coalesce(own_runs_unseen, getvariable('runs_unseen')) as may_be_running,
        coalesce(earlier.absent_since, getvariable('cutoff')) as absent_since,
        greatest(unplaced.accepted_at, if(was_seen, getvariable('previous_cutoff'), null)) as unfinished_at,
        -- Too long to have been between two of a worker's commands.
        epoch(getvariable('previous_cutoff') - earlier.absent_since)
        >= getvariable('max_skew_seconds') as was_lastingly_absent
    from unplaced
    left join seen_before using (namespace, work_id)
    left join current_hints as hint using (namespace, work_id)
    left join previous_hints as old_hint using (namespace, work_id)
    left join previous_absent as earlier using (namespace, work_id)
)

select
    namespace,
    work_id,
    accepted_at,
    absent_since,
    may_be_running,
    kept_for as retention_seconds,
    own_runs_unseen as runs_unseen,
    case
        when is_unpruned then null
        when maybe_pruned_since is not null then maybe_pruned_since
        when was_lastingly_absent and not may_be_running then null
        when coalesce(
            epoch(getvariable('terminal_read_at') - unfinished_at) > kept_for,
            unfinished_at < getvariable('queue_horizon')::timestamptz
        ) then getvariable('cutoff')
    end as maybe_pruned_since
from described;

-- The horizon covers the ids that may have been pruned, but stops short of any id that cannot have been.
create table summary as
with tally as (
    select
        count(*) as total,
        count(maybe_pruned_since) as maybe_pruned,
        count(*) filter (where maybe_pruned_since is null and may_be_running) as maybe_running,
        greatest(
            getvariable('queue_horizon')::timestamptz,
            max(accepted_at) filter (where maybe_pruned_since is not null) + interval 1 microsecond
        ) as wanted,
        min(accepted_at) filter (where maybe_pruned_since is null) as first_unpruned
    from absent
)

select
    total,
    maybe_pruned,
    maybe_running,
    if(first_unpruned < wanted, first_unpruned, wanted) as complete_since
from tally;

-- A row without its required value says of one id that the evidence cannot tell: here the outcome is unknown,
create view added_terminal as
select * from carried_terminal
union all by name
select namespace, work_id, maybe_pruned_since as recorded_at, 'possibly pruned' as attempt_id
from absent
where maybe_pruned_since is not null and accepted_at >= (select complete_since from summary);

-- and here the lease.
create view added_leased as
select namespace, work_id, 'possibly running' as attempt_id
from absent
where maybe_pruned_since is null and may_be_running;

-- An entry with no job behind it accounts for no accepted work, but is on record if nobody accepted it.
create table added_queued as
select namespace, work_id, stranded_in as attempt_id
from (select * from current_hints where stranded_in is not null)
anti join all_accepted using (namespace, work_id);
