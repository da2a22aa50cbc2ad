-- The one pass over all the evidence: each id, and what it holds.
{% set bits, is_claim = workaudit.bits, workaudit.has('claim') %}
{% set cuts = workaudit.whole(ref('workaudit', 'int_workaudit__cuts')) %}
{# An aggregate of text is costly even where all of it is null. #}
{% set names_tasks = not workaudit.has_warehouse() or run_query('select 1 from ' ~ cuts ~ ' where names_tasks') %}

with

evidence as (
    select {{ workaudit.shuffled_by('work_id', 'namespace', 'cut_number') }}
        cut_number,
        namespace,
        work_id,
        task,
        {{ workaudit.bits_of_row('counted_as') }} as kinds,
        case when ledger = 'accepted' then happened_at end as accepted_at
    from {{ ref('workaudit', 'int_workaudit__claims') }}
    {{ workaudit.computed_once() }}
)

select
    {{ workaudit.audit_id() }} as audit_id,
    cut_number,
    namespace,
    work_id,
    {{ workaudit.united_rows('kinds') }}
    + case when count(case when {{ is_claim }} then 1 end) > 1 then {{ bits('several_claim_rows') }} else 0 end
    + case when work_id is null then {{ bits('no_work_id') }} else 0 end as kinds,
    min(accepted_at) as accepted_at,
    {{ 'max(task)' if names_tasks else workaudit.null_as('text') }} as task
from evidence
-- The id comes first because an engine that sorts then rarely needs to compare the rest.
group by work_id, namespace, cut_number
