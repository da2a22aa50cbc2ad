-- Every row of the ledgers and status tables that this run reads, with what it counts as at its cutoff.
{{ config(enabled=workaudit.reads_ledgers() or workaudit.has_sources('jobs'), materialized='ephemeral') }}
{% set own = {'retention_seconds': 'retention_seconds', 'runs_unseen': 'runs_unseen'} %}

{% if workaudit.reads_ledgers() %}
    with

    {% for ledger in workaudit.ledgers() %}
        {{ ledger }} as (
            select {{ workaudit.small('timeline') }}
                staged.*, timeline.source_number, timeline.place, timeline.cutoff_at
            from {{ ref('workaudit', 'stg_workaudit__' ~ ledger) }} as staged
            inner join {{ ref('workaudit', 'int_workaudit__timeline') }} as timeline
                on staged.snapshot_id = timeline.snapshot_id and timeline.part <> 'restated'
        ){{ ',' if not loop.last }}
    {% endfor %}

    {% set counted_as %}
        case
            when accepted_at is null then 'incomplete_row'
            when accepted_at > cutoff_at then 'later_acceptance'
            when acknowledged then 'acceptance'
            else 'submission'
        end
    {% endset %}
    {{ workaudit.ledger_row('accepted', counted_as, happened_at='accepted_at', **own) }}
    from accepted

    union all
    {% set counted_as %}
        case
            when enqueued_at > cutoff_at then 'after_cutoff'
            when stranded is not null then 'stranded_entry'
            else 'queue_entry'
        end
    {% endset %}
    {{ workaudit.ledger_row(
        'queued', counted_as, happened_at='enqueued_at', attempt_id='attempt_id', available_at='available_at',
        outcome='stranded', **own
    ) }}
    from queued

    union all
    {% set counted_as %}
        case
            when lease_expires_at is null then 'incomplete_row'
            when leased_at > cutoff_at then 'after_cutoff'
            when lease_expires_at <= cutoff_at then 'expired_lease'
            else 'valid_lease'
        end
    {% endset %}
    {{ workaudit.ledger_row(
        'leased', counted_as, happened_at='leased_at', attempt_id='attempt_id', worker_id='worker_id',
        release='release', lease_expires_at='lease_expires_at', **own
    ) }}
    from leased

    union all
    {% set counted_as %}
        case
            when outcome is null or recorded_at is null then 'incomplete_row'
            when recorded_at > cutoff_at then 'after_cutoff'
            when reopened_at <= cutoff_at then 'reopened_outcome'
            else {{ workaudit.outcome_counts_as('outcome', 'authorized_by') }}
        end
    {% endset %}
    {{ workaudit.ledger_row(
        'terminal', counted_as, happened_at='recorded_at', attempt_id='attempt_id', outcome='outcome',
        authorized_by='authorized_by', reopened_at='reopened_at', is_time_stated='true', **own
    ) }}
    from terminal
{% endif %}

{% if workaudit.has_sources('jobs') %}
    {% set job_rows = ref('workaudit', 'int_workaudit__job_rows') %}
    {{ 'union all' if workaudit.reads_ledgers() }}
    {{ workaudit.ledger_row(
        'accepted',
        "case when created_at is null then 'incomplete_row' when is_withdrawn then 'submission' else 'acceptance' end",
        happened_at='created_at',
    ) }}
    from {{ job_rows }}
    where is_acceptance

    union all
    {{ workaudit.ledger_row(
        'queued',
        "case state when 'alive' then 'assumed_entry' when 'paused' then 'paused_entry' else 'queue_entry' end",
        happened_at='since', attempt_id='attempt_id', available_at="case when state = 'queued' then available_at end",
    ) }}
    from {{ job_rows }}
    where state in ('queued', 'paused', 'alive')

    union all
    {{ workaudit.ledger_row(
        'leased',
        "case when is_held then 'valid_lease' when held_until is null then 'incomplete_row' else 'expired_lease' end",
        happened_at='since', attempt_id='attempt_id', worker_id='worker_id', release='release',
        available_at='available_at', lease_expires_at='held_until',
    ) }}
    from {{ job_rows }}
    where state = 'leased'

    union all
    {% set counted_as %}
        case
            when last_status is null or since is null then 'incomplete_row'
            else {{ workaudit.outcome_counts_as('last_status', 'authorized_by') }}
        end
    {% endset %}
    {{ workaudit.ledger_row(
        'terminal', counted_as, happened_at='since', outcome='last_status', attempt_id='attempt_id',
        worker_id='worker_id', release='release', authorized_by='authorized_by', is_time_stated='is_time_stated',
        began_at='started_at',
    ) }}
    from {{ job_rows }}
    where state = 'ended'
{% endif %}
