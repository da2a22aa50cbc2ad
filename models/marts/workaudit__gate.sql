-- What fails this run, and what only warns. The tests read nothing else, and nothing reads this, so a
-- failing test skips no table. It waits for the other public tables, for the sake of --fail-fast.
-- depends_on: {{ ref('workaudit', 'workaudit__verdicts') }}
-- depends_on: {{ ref('workaudit', 'workaudit__finding_rows') }}
-- depends_on: {{ ref('workaudit', 'workaudit__current_state') }}
-- depends_on: {{ ref('workaudit', 'workaudit__timeseries') }}
{{ config(materialized='table') }}
{% set no_text = workaudit.null_as('text') %}

with

cuts as (
    select * from {{ workaudit.whole(ref('workaudit', 'int_workaudit__cuts')) }}
),

snapshots as (
    select * from {{ ref('workaudit', 'workaudit__snapshots') }}
),

newest_in_evidence as (
    select
        source,
        coalesce(max(case when not is_ahead then cutoff_at end), max(cutoff_at)) as cutoff_at
    from cuts
    group by source
),

-- A late snapshot that arrives alone does not clear what a newer one of its source has shown.
deciding as (
    select snapshots.*
    from snapshots
    inner join newest_in_evidence on snapshots.source = newest_in_evidence.source
    left join cuts on snapshots.source = cuts.source and snapshots.snapshot_id = cuts.snapshot_id
    where cuts.is_newest or (snapshots.is_newest and snapshots.cutoff_at > newest_in_evidence.cutoff_at)
),

failures as (
    select
        findings.source,
        findings.snapshot_id,
        findings.verdict,
        findings.reason,
        count(*) as occurrences
    from {{ ref('workaudit', 'workaudit__findings') }} as findings
    inner join deciding on findings.source = deciding.source and findings.snapshot_id = deciding.snapshot_id
    where findings.is_confirmed and not findings.is_acknowledged
    group by findings.source, findings.snapshot_id, findings.verdict, findings.reason

    union all
    select source, snapshot_id, verdict, reason, 1 from deciding
    where not is_coherent

    union all
    select source, snapshot_id, 'UNVERIFIABLE', 'row_without_work_id', rows_without_work_id from deciding
    where rows_without_work_id > 0

    union all
    select source, snapshot_id, 'UNVERIFIABLE', 'rows_of_unknown_snapshot', rows_of_unknown_snapshot from deciding
    where rows_of_unknown_snapshot > 0

    union all
    select cuts.source, cuts.snapshot_id, 'UNVERIFIABLE', 'not_recorded', 1 from cuts
    left join {{ ref('workaudit', 'hist_workaudit__snapshots') }} as recorded
        on
            cuts.audit_id = recorded.audit_id
            and cuts.source = recorded.source
            and cuts.snapshot_id = recorded.snapshot_id
    where recorded.audit_id is null

    union all
    select {{ no_text }}, {{ no_text }}, 'UNVERIFIABLE', 'no_snapshot', 1
    where not exists (select 1 from cuts)

    union all
    select {{ no_text }}, {{ no_text }}, 'UNVERIFIABLE', 'unreadable_evidence', max(unreadable_folders) from cuts
    having max(unreadable_folders) > 0

    {% if workaudit.setting('max_age_seconds') is not none %}
        -- Every source ever audited, since a dead collector's evidence may be gone too.
        union all
        select source, snapshot_id, 'UNVERIFIABLE', 'too_old', 1
        from (
            select source, snapshot_id, cutoff_at from snapshots
            where is_newest
            union distinct
            select source, snapshot_id, cutoff_at from deciding
        ) as latest
        where
            abs({{ workaudit.seconds_between('cutoff_at', 'current_timestamp') }})
            > {{ workaudit.seconds_setting('max_age_seconds') }}
    {% endif %}
),

warnings as (
    select
        cuts.source,
        cuts.snapshot_id,
        cases.verdict,
        cases.attention as reason,
        sum(cases.ids) as occurrences
    from {{ ref('workaudit', 'int_workaudit__disjoint_union') }} as cases
    inner join cuts on cases.cut_number = cuts.cut_number
    where cuts.is_newest and cases.attention is not null
    group by cuts.source, cuts.snapshot_id, cases.verdict, cases.attention
),

raised as (
    select *, true as fails_job from failures
    union all
    select *, false as fails_job from warnings
)

select
    source,
    snapshot_id,
    verdict,
    reason,
    cast(occurrences as bigint) as occurrences,
    fails_job,
    {{ workaudit.next_step('verdict', 'reason') }} as next_step
from raised
