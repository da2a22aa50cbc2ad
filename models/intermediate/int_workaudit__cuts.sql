-- The snapshots that this run audits, and whether each is a coherent cut.
{{ workaudit.refuse_newer_history() }}
{% set ledgers = workaudit.ledgers() %}

with

stated as (
    select
        *,
        -- A wrong clock or a typing error. It is judged as any other, but does not make real snapshots look old.
        coalesce({{ workaudit.seconds_between('current_timestamp', 'cutoff_at') }} > 24 * 3600, false) as is_ahead
    from {{ ref('workaudit', 'stg_workaudit__snapshots') }}
),

audited_before as (
    {{ workaudit.current_snapshots(workaudit.stored('snapshots')) }}
),

stored_ids as (
    select distinct snapshot_id from {{ workaudit.stored('snapshots') }} as stored
),

ledger_rows as (
    {% for ledger in ledgers %}
        select
            snapshot_id,
            '{{ ledger }}' as ledger,
            count(*) as row_count
        from {{ ref('workaudit', 'stg_workaudit__' ~ ledger) }}
        group by snapshot_id
        {{ 'union all' if not loop.last }}
    {% endfor %}
),

-- Later than every stored audit, also when the clock has gone back.
audit as (
    select max(audit_id) + 1 as audit_id
    from (
        {% for name in ['snapshots', 'findings', 'rows', 'namespaces'] %}
            select max(audit_id) as audit_id from {{ workaudit.stored(name) }} as stored
            union all
        {% endfor %}
        select cast({{ (run_started_at.timestamp() * 1000000) | int }} as bigint) as audit_id
    ) as earlier
),

arrived as (
    select
        snapshot_id,
        {% for ledger in ledgers %}
            sum(case when ledger = '{{ ledger }}' then row_count else 0 end) as {{ ledger }}_rows,
        {% endfor %}
        sum(row_count) as row_count
    from ledger_rows
    group by snapshot_id
),

ranked as (
    select
        *,
        count(*) over (partition by snapshot_id) > 1 as is_conflicting,
        row_number() over (partition by source, snapshot_id order by cutoff_at desc nulls last) as copy_number,
        -- A snapshot with no cutoff, or a tied one, may be the newest.
        coalesce(cutoff_at = max(cutoff_at) over (partition by source, is_ahead), true) as is_newest
    from stated
),

-- A stray row names a snapshot that is neither stated nor stored. One join finds both, so the ledgers are counted once.
counted as (
    select
        ranked.*,
        {% for ledger in ledgers %}
            cast(coalesce(arrived.{{ ledger }}_rows, 0) as bigint) as {{ ledger }}_rows,
        {% endfor %}
        sum(case when coalesce(ranked.snapshot_id, stored_ids.snapshot_id) is null then arrived.row_count else 0 end)
            over () as stray_rows
    from ranked
    full outer join arrived on ranked.snapshot_id = arrived.snapshot_id
    left join stored_ids on arrived.snapshot_id = stored_ids.snapshot_id
),

measured as (
    select
        counted.*,
        -- Acceptances and outcomes carry their own times, so only reading them early is skew.
        cast(greatest(
            abs({{ workaudit.seconds_between('counted.cutoff_at', 'counted.queued_read_at') }}),
            abs({{ workaudit.seconds_between('counted.cutoff_at', 'counted.leased_read_at') }}),
            {{ workaudit.seconds_between('counted.accepted_read_at', 'counted.cutoff_at') }},
            {{ workaudit.seconds_between('counted.terminal_read_at', 'counted.cutoff_at') }},
            case when counted.cutoff_at is not null then 0 end
        ) as {{ workaudit.sql_type('seconds') }}) as skew_seconds
    from counted
    left join audited_before
        on
            counted.source = audited_before.source
            and counted.snapshot_id = audited_before.snapshot_id
            and counted.cutoff_at = audited_before.cutoff_at
    where counted.copy_number = 1 and (counted.is_newest or audited_before.snapshot_id is null)
),

inspected as (
    select
        *,
        concat_ws(
            ', ',
            {% for ledger in ledgers %}
                case when {{ ledger }}_read_at is null then '{{ ledger }}' end{{ ',' if not loop.last }}
            {% endfor %}
        ) as unread_ledgers,
        concat_ws(
            '; ',
            {% for ledger in ledgers %}
                case
                    when stated_{{ ledger }}_rows <> {{ ledger }}_rows
                        then concat('{{ ledger }} has ', {{ ledger }}_rows, ' rows, not ', stated_{{ ledger }}_rows)
                end{{ ',' if not loop.last }}
            {% endfor %}
        ) as miscounted_ledgers
    from measured
),

judged as (
    select
        *,
        case
            when is_conflicting or snapshot_id = '' then 'conflicting_snapshots'
            when cutoff_at is null then 'no_cutoff'
            when unread_ledgers <> '' then 'ledger_not_read'
            when miscounted_ledgers <> '' then 'row_count_differs'
            when skew_seconds > max_skew_seconds then 'skew_above_bound'
        end as incoherence
    from inspected
)

select
    audit.audit_id,
    judged.source,
    judged.snapshot_id,
    judged.cutoff_at,
    judged.watermark,
    judged.note,
    judged.terminal_complete_since,
    judged.skew_seconds,
    judged.max_skew_seconds,
    judged.is_newest,
    judged.is_ahead,
    judged.unreadable_folders,
    judged.incoherence,
    {% for ledger in ledgers %}
        judged.{{ ledger }}_rows,
    {% endfor %}
    cast(row_number() over (order by judged.source, judged.snapshot_id) as integer) as cut_number,
    case judged.incoherence
        when 'ledger_not_read' then concat('not read: ', judged.unread_ledgers)
        when 'row_count_differs' then judged.miscounted_ledgers
    end as detail,
    -- A stray row could belong to any snapshot, so none of the newest is clear while there is one.
    cast(case when judged.is_newest then judged.stray_rows else 0 end as bigint) as rows_of_unknown_snapshot
from judged
cross join audit
