{{ config(enabled=workaudit.audits_effects(), contract={'enforced': true}) }}

select
    source,
    namespace,
    work_id,
    nullif(tool_name, '') as task,
    {{ workaudit.null_as('text') }} as queue,
    {{ workaudit.null_as('text') }} as labels,
    verdict,
    reason,
    'calls ' || call_ids || coalesce(' with one ' || identifying_fields, '')
    || coalesce(', in ' || found_in, '') as detail,
    state,
    first_started_at as accepted_at,
    confirmed_at as opened_at,
    confirmed_at,
    closed_at,
    closed_as as resolution,
    case when closed_at is null then acknowledged_by end as acknowledged_by,
    case when closed_at is null then acknowledged_why end as acknowledged_why,
    case when closed_at is null then acknowledged_until end as acknowledged_until,
    resolved_by,
    resolved_why,
    next_step,
    job
from {{ ref('workaudit', 'int_workaudit__effect_incidents') }}
