{{ config(enabled=workaudit.has_sources()) }}
{% set seconds = workaudit.sql_type('seconds') %}
{% set sources = workaudit.sources() %}
{% set run = workaudit.loaded('sources', ['source']) if sources | selectattr('is_loaded') | list
    else workaudit.no_input() %}
{% set cutoff = workaudit.setting('cutoff') %}
{% set cutoff = workaudit.as_instant(workaudit.literal(cutoff | string), 'text') if cutoff
    else workaudit.null_as('instant') %}

with

mapped as (
    {% for source in sources %}
        select
            {{ source.number }} as source_number,
            cast({{ workaudit.literal(source.name) }} as {{ workaudit.sql_type('text') }}) as source,
            {{ source.kind == 'events' }} as is_log,
            {{ source.is_live }} as is_live,
            {{ source.accepted is not none }} as has_promises,
            {% for name in ['late', 'lease', 'start_within', 'clock_skew', 'retention', 'reuse_after', 'max_age'] %}
                cast({{ 'null' if source.get(name) is none else source[name] }} as {{ seconds }}) as {{ name }},
            {% endfor %}
            '{{ workaudit.rules_digest(source) }}' as rules,
            '{{ workaudit.completions_digest(source) }}' as completions,
            '{{ local_md5(tojson(
                [source.table.columns, source.table.zone, (source.accepted or {}).get('columns')], sort_keys=true
            )) }}'
                as reading
        {{ 'union all' if not loop.last }}
    {% endfor %}
),

-- What the command says of this run. As vars, these would have the project compiled again each time.
loaded as (
    select
        {% for name, kind in {
            'source': 'text', 'job': 'text', 'note': 'text', 'blind_spot': 'text', 'cutoff_at': 'instant',
            'complete_at': 'instant', 'late_seconds': 'seconds', 'max_age_seconds': 'seconds',
            'backfill_seconds': 'seconds', 'backfill_every_seconds': 'seconds',
            'reading': 'text', 'bookmark': 'text', 'is_partial': 'boolean',
        }.items() %}
            {{ workaudit.column(run, name, kind) }} as {{ name }}{{ ',' if not loop.last }}
        {% endfor %}
    from {{ run.relation }} as run
)

select
    mapped.source_number,
    mapped.source,
    mapped.is_log,
    mapped.is_live,
    mapped.has_promises,
    coalesce(loaded.late_seconds, mapped.late) as late,
    mapped.lease,
    mapped.start_within,
    mapped.clock_skew,
    mapped.retention,
    mapped.reuse_after,
    mapped.rules,
    mapped.completions,
    coalesce(loaded.reading, mapped.reading) as reading,
    loaded.bookmark,
    coalesce(loaded.is_partial, false) as is_partial,
    coalesce(loaded.cutoff_at, {{ cutoff }}) is not null as is_cutoff_typed,
    coalesce(loaded.job, {{ workaudit.project_job() }}) as job,
    loaded.note,
    loaded.blind_spot,
    coalesce(loaded.cutoff_at, {{ cutoff }}, loaded.complete_at) as stated_cutoff_at,
    coalesce(
        {{ workaudit.max_age_seconds() }},
        loaded.max_age_seconds,
        case when coalesce(loaded.cutoff_at, {{ cutoff }}) is not null then -1 end,
        mapped.max_age
    ) as max_age_seconds,
    coalesce(
        loaded.backfill_seconds, {{ workaudit.duration('workaudit_backfill', workaudit.setting('backfill')) or 0 }}
    )
        as backfill,
    coalesce(
        nullif(loaded.backfill_every_seconds, 0),
        {{ workaudit.duration('workaudit_backfill_every', workaudit.setting('backfill_every')) or 86400 }}
    ) as backfill_every
from mapped
left join loaded on mapped.source = loaded.source
