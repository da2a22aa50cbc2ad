-- This insert commits the audit, so it comes last.
-- depends_on: {{ ref('workaudit', 'hist_workaudit__namespaces') }}
{% set verdicts = workaudit.finding_verdicts() %}
{% set of_findings = ['open_count', 'pending_count', 'acknowledged_count', 'oldest_open_at'] %}
{% set of_snapshot = workaudit.history_columns('snapshots') | reject('in', ['audit_id'] + of_findings) | list %}

with

cuts as (
    select * from {{ workaudit.whole(ref('workaudit', 'int_workaudit__cuts')) }}
),

cases as (
    select * from {{ ref('workaudit', 'int_workaudit__disjoint_union') }}
),

timeline as (
    select * from {{ ref('workaudit', 'int_workaudit__timeline') }}
),

findings as (
    select
        source,
        snapshot_id,
        count(*) as finding_count,
        count(case when is_confirmed and not is_acknowledged then 1 end) as open_count,
        count(case when not is_confirmed and not is_acknowledged then 1 end) as pending_count,
        count(case when is_acknowledged then 1 end) as acknowledged_count,
        min(case when is_confirmed and not is_acknowledged then first_seen_at end) as oldest_open_at
    from {{ ref('workaudit', 'hist_workaudit__findings') }}
    where audit_id = (select max(cuts.audit_id) from cuts)
    group by source, snapshot_id
),

without_work_id as (
    select
        source,
        snapshot_id,
        count(*) as row_count
    from {{ ref('workaudit', 'hist_workaudit__rows') }}
    where audit_id = (select max(cuts.audit_id) from cuts) and work_id is null
    group by source, snapshot_id
),

counts as (
    select
        audit_id,
        cut_number,
        {% for bucket in ['queued', 'leased', 'terminal'] %}
            sum(case when bucket = '{{ bucket }}' then ids end) as {{ bucket }}_count,
        {% endfor %}
        {% for verdict in verdicts %}
            sum(case when verdict = '{{ verdict }}' then ids end) as {{ verdict | lower }}_count,
        {% endfor %}
        sum(case when attention is not null then ids end) as attention_count
    from cases
    group by audit_id, cut_number
),

-- The worst verdict of each snapshot comes first, with its commonest reason.
problems as (
    select
        cut_number,
        verdict,
        reason,
        row_number() over (
            partition by cut_number
            order by
                case verdict
                    {% for verdict in verdicts %}
                        when '{{ verdict }}' then {{ loop.index }}
                    {% endfor %}
                end asc,
                sum(ids) desc,
                reason asc
        ) as severity
    from cases
    where verdict <> 'CONSERVED'
    group by cut_number, verdict, reason
),

audited as (
    select
        cuts.*,
        {{ workaudit.history_format_version() }} as format_version,
        cuts.audit_id as rows_audit_id,
        cuts.incoherence is null as is_coherent,
        case
            when cuts.incoherence is not null then 'UNVERIFIABLE'
            when problems.verdict is not null then problems.verdict
            when cuts.rows_of_unknown_snapshot > 0 then 'UNVERIFIABLE'
            else 'CONSERVED'
        end as verdict,
        coalesce(
            cuts.incoherence,
            problems.reason,
            case when cuts.rows_of_unknown_snapshot > 0 then 'rows_of_unknown_snapshot' else 'all_accounted_for' end
        ) as reason,
        {% for name in ['queued', 'leased', 'terminal', 'attention'] + verdicts %}
            coalesce(counts.{{ name | lower }}_count, 0) as {{ name | lower }}_count,
        {% endfor %}
        coalesce(without_work_id.row_count, 0) as rows_without_work_id
    from cuts
    left join counts on cuts.audit_id = counts.audit_id and cuts.cut_number = counts.cut_number
    left join problems on cuts.cut_number = problems.cut_number and problems.severity = 1
    left join without_work_id
        on cuts.source = without_work_id.source and cuts.snapshot_id = without_work_id.snapshot_id
    -- Rows arrived but none was judged: a model was left out of this build.
    where
        counts.cut_number is not null
        or cuts.accepted_rows + cuts.queued_rows + cuts.leased_rows + cuts.terminal_rows = 0
),

written as (
    select
        audit_id,
        {{ of_snapshot | join(', ') }}
    from audited
    union all
    select
        timeline.audit_id,
        {{ 'stored.' ~ of_snapshot | join(', stored.') }}
    from {{ workaudit.stored('snapshots') }} as stored
    inner join timeline
        on
            stored.audit_id = timeline.stored_audit_id
            and stored.source = timeline.source
            and stored.snapshot_id = timeline.snapshot_id
    where timeline.part = 'restated'
)

select
    written.*,
    findings.oldest_open_at,
    coalesce(findings.open_count, 0) as open_count,
    coalesce(findings.pending_count, 0) as pending_count,
    coalesce(findings.acknowledged_count, 0) as acknowledged_count
from written
left join findings on written.source = findings.source and written.snapshot_id = findings.snapshot_id
-- A snapshot is committed only with all of its findings. The gate fails on one that is not.
where
    not written.is_coherent
    or coalesce(findings.finding_count, 0)
    = written.missing_count + written.duplicate_state_count + written.phantom_count
    + written.expired_lease_count + written.unverifiable_count
