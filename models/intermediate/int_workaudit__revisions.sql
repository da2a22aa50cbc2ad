-- The stored revisions that this audit continues from, for each source that it answers for: those that its job
-- holds now, or held before. What a correction in this run withdraws is left out.
with

cuts as (
    select * from {{ ref('workaudit', 'int_workaudit__cuts') }}
),

live as (
    {{ workaudit.live_revisions(workaudit.stored('snapshots')) }}
),

this_run as (
    select coalesce(max(job), {{ workaudit.project_job() }}) as job from cuts
),

read_now as (
    select source, max(source_number) as source_number, max(reading) as reading, min(withdraws_from) as withdraws_from
    from cuts
    group by source
),

-- History from before jobs were known belongs to every job, until one claims it.
held as (
    select live.source
    from live
    cross join this_run
    where live.is_current and live.pruned is null
    group by live.source
    having {{ workaudit.any_row('live.job = this_run.job') }} or max(live.job) is null
),

continued as (
    select
        live.*,
        read_now.source_number,
        coalesce(live.reading <> read_now.reading, false) as is_outdated
    from live
    left join read_now on live.source = read_now.source
    left join held on live.source = held.source
    left join cuts
        on live.source = cuts.source and live.snapshot_id = cuts.snapshot_id and live.cutoff_at = cuts.cutoff_at
    where
        coalesce(read_now.source, held.source) is not null
        and not coalesce(cuts.is_correction or live.cutoff_at >= read_now.withdraws_from, false)
        and {{ 'false' if workaudit.is_dry_run() else 'true' }}
)

select
    revision,
    source,
    cast(coalesce(source_number, -dense_rank() over (order by source)) as integer) as source_number,
    cutoff_at,
    is_coherent,
    is_outdated,
    is_coherent and is_current and row_number() over (
        partition by source, is_coherent, is_current order by cutoff_at desc, revision desc
    ) = 1 as is_base,
    dense_rank() over (partition by source, is_coherent order by cutoff_at desc nulls first) <= 20 as is_recent
from continued
