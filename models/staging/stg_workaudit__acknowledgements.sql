{% set required = ['work_id', 'verdict', 'acknowledged_by', 'reason'] %}
{% set named = workaudit.named_relation('acknowledgements') %}
{% set inputs = {
    'by_command': workaudit.loaded('acknowledgements', required),
    'by_relation': workaudit.described(named, 'workaudit_acknowledgements', required) if named
        else workaudit.no_input(),
} %}

with

{% for name, input in inputs.items() %}
    {{ name }} as (
        select
            {{ workaudit.column(input, 'source') }} as source,
            coalesce({{ workaudit.column(input, 'namespace') }}, 'default') as namespace,
            {{ workaudit.column(input, 'work_id') }} as work_id,
            upper(trim({{ workaudit.column(input, 'verdict') }})) as verdict,
            trim({{ workaudit.column(input, 'acknowledged_by') }}) as acknowledged_by,
            trim({{ workaudit.column(input, 'reason') }}) as reason,
            {{ workaudit.column(input, 'acknowledged_at', 'instant') }} as acknowledged_at,
            {{ workaudit.column(input, 'expires_at', 'instant') }} as expires_at,
            {{ workaudit.column(input, 'resolved_at', 'instant') }} as resolved_at,
            -- The command states the cutoff that was newest, since evidence may be audited long after it was cut.
            coalesce(
                {{ workaudit.column(input, 'resolved_through', 'instant') }},
                {{ workaudit.column(input, 'resolved_at', 'instant') }}
            ) as resolved_through
        from {{ input.relation }} as stated
    ),
{% endfor %}

-- The command only appends, so its last word on an id stands. That is how one is shortened or revoked.
lasts as (
    select source, namespace, work_id, verdict, max(acknowledged_at) as last_word_at from by_command
    where resolved_at is null
    group by source, namespace, work_id, verdict
),

in_force as (
    select by_command.*
    from by_command
    left join lasts
        on
            by_command.source = lasts.source
            and by_command.namespace = lasts.namespace
            and by_command.work_id = lasts.work_id
            and by_command.verdict = lasts.verdict
    where by_command.resolved_at is not null or coalesce(by_command.acknowledged_at = lasts.last_word_at, true)
    union all
    select * from by_relation
)

select *
from in_force
where
    acknowledged_by <> '' and reason <> ''
    -- An acknowledgement ends by the clock, so that it cannot cover for a collector that has stopped.
    and coalesce(resolved_at <= {{ workaudit.seconds_after('current_timestamp', 300) }}, expires_at > current_timestamp)
