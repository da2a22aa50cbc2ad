-- This insert commits the audit, so it comes last.
{% set counts = workaudit.stored_counts() %}
{% set simple = '+ coalesce(counts.terminal_count, 0) - coalesce(settled.ids, 0)' %}

with

-- An audit that another has overtaken commits nothing.
timeline as (
    select * from {{ ref('workaudit', 'int_workaudit__timeline') }}
    where
        audit_id = (select max(audit_id) from {{ ref('workaudit', 'hist_workaudit__steps') }})
        and not {{ workaudit.is_planted('source') if workaudit.plants() else 'false' }}
),

counts as (
    select
        revision,
        {% for name in counts %}
            cast(sum({{ name }}) as bigint) as {{ name }},
        {% endfor %}
        min(oldest_open_at) as oldest_open_at,
        min(listed_since) as listed_since
    from {{ ref('workaudit', 'hist_workaudit__namespaces') }}
    where revision > (select max(audit_id) from timeline)
    group by revision
),

-- A log or a status table states no counts of rows. Each id that simply finished stands for two.
ledger_rows as (
    select
        source_number,
        place,
        {% for ledger in workaudit.ledgers() %}
            count(case when ledger = '{{ ledger }}' then 1 end) as {{ ledger }}_rows,
        {% endfor %}
        count(case when work_id is null then 1 end) as rows_without_work_id
    from {{ ref('workaudit', 'int_workaudit__rows') }}
    group by source_number, place
),

settled as (
    select revision, count(*) as ids from {{ ref('workaudit', 'int_workaudit__judged') }}
    where bucket = 'terminal' and has_rows
    group by revision
),

-- The worst verdict of each snapshot comes first, with its commonest reason.
problems as (
    select
        revision,
        verdict,
        reason,
        row_number() over (
            partition by revision order by {{ workaudit.severity('verdict') }} asc, count(*) desc, reason asc
        ) as severity
    from {{ ref('workaudit', 'int_workaudit__judged') }}
    where is_finding and is_owed
    group by revision, verdict, reason
),

filled as (
    {% for name in ['endings', 'owed', 'rows'] + (['events'] if workaudit.has_sources('events') else []) %}
        select distinct revision from {{ ref('workaudit', 'hist_workaudit__' ~ name) }}
        where revision > (select max(audit_id) from timeline)
        {{ 'union distinct' if not loop.last }}
    {% endfor %}
),

explained as (
    select
        timeline.*,
        timeline.rows_without_work_id + coalesce(ledger_rows.rows_without_work_id, 0) as all_rows_without_work_id,
        {% for ledger in workaudit.ledgers() %}
            case
                when timeline.row_count is null or timeline.part = 'restated' then timeline.{{ ledger }}_rows
                else coalesce(ledger_rows.{{ ledger }}_rows, 0) {{ simple if ledger in ['accepted', 'terminal'] }}
            end as all_{{ ledger }}_rows,
        {% endfor %}
        {% for name in counts %}
            coalesce(counts.{{ name }}, 0) as {{ name }},
        {% endfor %}
        counts.oldest_open_at,
        case when timeline.is_log then timeline.first_row_at else counts.listed_since end as listed_since,
        problems.verdict as worst_verdict,
        coalesce(
            timeline.incoherence,
            problems.reason,
            case
                when timeline.rows_without_work_id + coalesce(ledger_rows.rows_without_work_id, 0) > 0
                    then 'row_without_work_id'
                when timeline.rows_of_unknown_snapshot > 0 then 'rows_of_unknown_snapshot'
                when timeline.blind_spot is not null then timeline.blind_reason
            end
        ) as fault,
        filled.revision is not null as holds_rows
    from timeline
    left join counts on timeline.revision = counts.revision
    left join ledger_rows
        on timeline.source_number = ledger_rows.source_number and timeline.place = ledger_rows.place
    left join settled on timeline.revision = settled.revision
    left join problems on timeline.revision = problems.revision and problems.severity = 1
    left join filled on timeline.revision = filled.revision
),

{% if workaudit.has_sources('events') %}
    after_cutoff as (
        select {{ workaudit.small('timeline') }} timeline.revision, count(*) as row_count
        from {{ ref('workaudit', 'int_workaudit__log_events') }} as events
        inner join timeline on events.source_number = timeline.source_number and timeline.place = timeline.last_place
        where timeline.part = 'read' and events.occurred_at > timeline.cutoff_at and not events.is_of_worker
        group by timeline.revision
    ),
{% endif %}

committed as (
    select
        {{ workaudit.select_list(workaudit.history_columns('snapshots'), {
            'accepted_rows': 'all_accepted_rows', 'queued_rows': 'all_queued_rows', 'leased_rows': 'all_leased_rows',
            'terminal_rows': 'all_terminal_rows', 'rows_without_work_id': 'all_rows_without_work_id',
            'rows_after_cutoff': 'coalesce(' ~ ('after_cutoff.row_count' if workaudit.has_sources('events') else 'null')
                ~ ', rows_after_cutoff)',
            'bookmark': 'case when is_coherent and all_rows_without_work_id = 0 then bookmark end',
            'format_version': 'cast(' ~ workaudit.history_format_version() ~ ' as bigint)',
            'verdict': "case when fault is null then 'CONSERVED' else coalesce(worst_verdict, 'UNVERIFIABLE') end",
            'reason': "coalesce(fault, 'all_accounted_for')",
            'pruned': workaudit.null_as('text'),
        }, 'explained') }}
    from explained
    {% if workaudit.has_sources('events') %}
        left join after_cutoff on explained.revision = after_cutoff.revision
    {% endif %}
)

select * from committed
{{ workaudit.unless_stored('snapshots') }}
