-- All that history holds of each id whose verdict depends on its past. Healthy work never comes this far.
{% set id = ['source_number', 'namespace', 'work_id'] %}
{% set sighted = workaudit.history_columns('sightings') | reject('in', ['audit_id', 'slot']) | list %}
{% set seen, of_ending = ref('workaudit', 'hist_workaudit__sightings'), [] %}
{% set in_play_hint = workaudit.small_if_few('in_play', 'select count(*) from ' ~ seen) %}
{% for column in sighted %}
    {% set is_held = column in workaudit.history_columns('endings') or column == 'previous_cutoff_at' %}
    {% do of_ending.append(column if is_held else workaudit.null_as(workaudit.history_columns('sightings')[column])) %}
{% endfor %}

with

timeline as (
    select * from {{ ref('workaudit', 'int_workaudit__timeline') }}
    where place is not null
),

sightings as (
    select {{ workaudit.small('timeline') }}
        timeline.source_number,
        timeline.place,
        timeline.first_replayed,
        {{ 'stored.' ~ sighted | join(', stored.') }}
    from {{ seen }} as stored
    inner join timeline on stored.audit_id = timeline.audit_id and stored.slot = timeline.slot
),

carried as (
    select {{ id | join(', ') }} from {{ ref('workaudit', 'int_workaudit__carried') }}
),

-- A sighting with no kinds is a departure: the id is settled, or in no ledger.
in_play as (
    select
        {{ id | join(', ') }},
        max(case when kinds <> 0 then place end) as last_sighted,
        max(case when kinds = 0 then place end) as last_departed,
        count(case when kinds = 0 then 1 end) as departures,
        count(case when kinds <> 0 and not {{ workaudit.is_plain() }} then 1 end) > 0 as has_looked_wrong,
        {{ workaudit.any_row('place is null') }} as is_carried
    from (
        select {{ id | join(', ') }}, place, first_replayed, kinds from sightings
        union all
        select {{ id | join(', ') }}, null, null, null from carried
    ) as mentions
    group by work_id, namespace, source_number
    having
        {{ workaudit.any_row('place is null') }}
        or max(place) >= max(first_replayed)
        or max(case when kinds <> 0 then place end) = max(place)
),

endings as (
    select {{ workaudit.as_one_hint(workaudit.small('timeline'), in_play_hint) }}
        timeline.source_number,
        timeline.place,
        timeline.previous_cutoff_at,
        stored.namespace,
        stored.work_id,
        stored.kinds,
        stored.outcome,
        stored.accepted_at,
        stored.task
    from {{ ref('workaudit', 'hist_workaudit__endings') }} as stored
    inner join timeline on stored.audit_id = timeline.rows_audit_id and stored.slot = timeline.rows_slot
    inner join in_play
        on
            timeline.source_number = in_play.source_number
            and stored.namespace = in_play.namespace
            and stored.work_id = in_play.work_id
),

ended as (
    select {{ id | join(', ') }}, min(place) as first_ended from endings
    group by {{ id | join(', ') }}
),

-- Healthy work is open and has never ended, or was open and then ended.
troubled as (
    select {{ 'in_play.' ~ id | join(', in_play.') }}
    from in_play
    left join ended on {{ workaudit.same_id('in_play', 'ended') }}
    where
        in_play.has_looked_wrong
        or in_play.is_carried
        or in_play.departures > 1
        or in_play.last_departed < in_play.last_sighted
        or in_play.last_departed is distinct from ended.first_ended
),

pasts as (
    select sightings.source_number, sightings.place, {{ 'sightings.' ~ sighted | join(', sightings.') }}
    from sightings
    left join endings on {{ workaudit.same_id('sightings', 'endings') }} and sightings.place = endings.place
    where endings.place is null
    union all
    select source_number, place, {{ of_ending | join(', ') }}
    from endings
)

select pasts.*
from pasts
inner join troubled on {{ workaudit.same_id('pasts', 'troubled') }}
