-- The last day of some sources, or their last snapshots, in equal spans of time. A span shows its worst.
with

aged as (
    select
        series.*,
        row_number() over back as ordinal,
        sum(coalesce(seconds_since_previous, 0)) over back - coalesce(seconds_since_previous, 0) as age
    from {workaudit__timeseries} as series
    where source in ({sources})
    window back as (
        partition by source order by cutoff_at desc, snapshot_id desc rows between unbounded preceding and current row
    )
),

recent as (
    select
        *,
        max(age) over (partition by source) as oldest,
        least(count(*) over (partition by source), {bars}) as bars
    from aged
    where ordinal <= {bars} or age <= 86400
)

select
    source,
    bars,
    coalesce(round((oldest - age) * (bars - 1) / nullif(oldest, 0)), bars - 1) as bar,
    min(cutoff_at) as first_at,
    max(cutoff_at) as last_at,
    count(case when not is_coherent then 1 end) as incoherent_count,
    max(open_count) as open_count,
    max(open_count + pending_count + acknowledged_count) as finding_count,
    max(skew_seconds) as skew_seconds,
    max(max_skew_seconds) as max_skew_seconds
from recent
group by 1, 2, 3
order by 3
