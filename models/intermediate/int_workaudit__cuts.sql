-- The snapshots that this run audits, and whether each is a coherent cut.
{% set ledgers = workaudit.ledgers() %}
{% set again_since = workaudit.again_since() %}
{% set in_order = 'over (partition by source order by cutoff_at, snapshot_id)' %}
{% set between, unread, miscounted = workaudit.seconds_between, [], [] %}
{% for ledger in ledgers %}
    {% set found, stated = ledger ~ '_rows', 'stated_' ~ ledger ~ '_rows' %}
    {% do unread.append('case when ' ~ ledger ~ "_read_at is null then '" ~ ledger ~ "' end") %}
    {% do miscounted.append('case when ' ~ stated ~ ' <> ' ~ found ~ " then '" ~ ledger ~ " has ' || "
        ~ workaudit.as_text(found) ~ " || ' rows, not ' || " ~ workaudit.as_text(stated) ~ ' end') %}
{% endfor %}
{% set stated_columns = {
    'source_number': 'count', 'source': 'text', 'snapshot_id': 'text', 'cutoff_at': 'instant', 'job': 'text',
    'watermark': 'text',
    'note': 'text', 'max_age_seconds': 'seconds', 'max_skew_seconds': 'seconds', 'distrust': 'text', 'flaw': 'text',
    'blind_reason': 'text', 'blind_spot': 'text', 'generation': 'text', 'kept_since': 'instant',
    'runs_unseen': 'boolean',
    'reuse_after_seconds': 'seconds', 'terminal_complete_since': 'instant', 'rules': 'text', 'reading': 'text',
    'completions': 'text', 'is_log': 'boolean', 'bookmark': 'text', 'row_count': 'count', 'first_row_at': 'instant',
    'newest_row_at': 'instant', 'first_new_row_at': 'instant', 'gap_from': 'instant', 'has_acceptances': 'boolean',
    'has_queue_entries': 'boolean', 'completion_word': 'text',
} %}

with

-- A ledger's source has no number yet.
snapshots as (
    {% if workaudit.reads_ledgers() %}
        {% set own = [
            'source', 'snapshot_id', 'cutoff_at', 'job', 'watermark', 'note', 'max_age_seconds', 'max_skew_seconds',
            'distrust',
            'blind_spot', 'generation', 'kept_since', 'runs_unseen', 'reuse_after_seconds', 'terminal_complete_since',
        ] %}
        select
            {% for ledger in ledgers %}
                {{ ledger }}_read_at,
                stated_{{ ledger }}_rows,
            {% endfor %}
            {{ workaudit.select_list(stated_columns, dict(
                zip(own, own), blind_reason="'cannot_reveal_loss'", is_log='false',
                rules=workaudit.literal(workaudit.rules_digest()),
                completions=workaudit.literal(workaudit.completions_digest()),
            )) }}
        from {{ ref('workaudit', 'stg_workaudit__snapshots') }}
    {% endif %}
    {{ 'union all' if workaudit.reads_ledgers() and workaudit.has_sources() }}
    {% if workaudit.has_sources() %}
        select
            {% for ledger in ledgers %}
                cutoff_at as {{ ledger }}_read_at,
                {{ workaudit.null_as('count') }} as stated_{{ ledger }}_rows,
            {% endfor %}
            {{ workaudit.select_list(stated_columns, {
                'watermark': workaudit.as_text('row_count') ~ " || ' rows read'",
                'max_skew_seconds': '0',
                'distrust': workaudit.null_as('text'),
                'blind_reason': "case when blind_spot is null and are_jobs_behind then 'jobs_behind'
                    else 'cannot_reveal_loss' end",
                'blind_spot': "coalesce(
                    blind_spot, case when are_jobs_behind then 'promises since the cutoff have no job' end
                )",
                'generation': workaudit.null_as('text'),
                'kept_since': workaudit.null_as('instant'),
                'runs_unseen': 'false',
                'reuse_after_seconds': 'coalesce(reuse_after, 1000000000)',
                'terminal_complete_since': workaudit.seconds_after('cutoff_at', '-retention'),
            }, 'readings') }}
        from {{ ref('workaudit', 'int_workaudit__readings') }} as readings
    {% endif %}
),

audited_before as (
    {{ workaudit.current_snapshots(workaudit.stored('snapshots')) }}
),

pruned_until as (
    select source, max(cutoff_at) as cutoff_at from audited_before
    where pruned = 'with_earlier'
    group by source
),

stated as (
    select
        snapshots.*,
        coalesce(snapshots.cutoff_at >= {{ again_since }}, false) as is_asked_again,
        -- What is known of a log or a table only grows, unless it was read wrongly.
        snapshots.source_number is null or coalesce(snapshots.reading <> audited_before.reading, false) as is_read_anew,
        audited_before.source is not null as was_audited,
        coalesce(audited_before.must_be_read_again, audited_before.source is null) as is_unread,
        audited_before.is_ahead as was_ahead,
        audited_before.pruned is not null or coalesce(snapshots.cutoff_at <= pruned_until.cutoff_at, false) as is_pruned
    from snapshots
    left join audited_before
        on
            snapshots.source = audited_before.source
            and snapshots.snapshot_id = audited_before.snapshot_id
            and snapshots.cutoff_at = audited_before.cutoff_at
    left join pruned_until on snapshots.source = pruned_until.source
),

-- A wrong clock or a typing error. The clock's catching up with it does not make it true.
dated as (
    select
        *,
        coalesce(
            {{ between('current_timestamp', 'cutoff_at') }} > 300
            or (was_ahead and not is_asked_again),
            false
        ) as is_ahead
    from stated
),

stored_ids as (
    select distinct snapshot_id from {{ workaudit.stored('snapshots') }} as stored
),

ledgers as (
    {% for ledger in ledgers if workaudit.reads_ledgers() %}
        select
            snapshot_id,
            '{{ ledger }}' as ledger,
            {{ 'min(accepted_at)' if ledger == 'accepted' else workaudit.null_as('instant') }} as first_accepted_at,
            count(*) as ledger_rows
        from {{ ref('workaudit', 'stg_workaudit__' ~ ledger) }}
        group by snapshot_id
        {{ 'union all' if not loop.last }}
    {% else %}
        select snapshot_id, source as ledger, cutoff_at as first_accepted_at, 0 as ledger_rows from snapshots
        where false
    {% endfor %}
),

arrived as (
    select
        snapshot_id,
        {% for ledger in ledgers %}
            sum(case when ledger = '{{ ledger }}' then ledger_rows else 0 end) as {{ ledger }}_rows,
        {% endfor %}
        min(first_accepted_at) as first_accepted_at,
        sum(ledger_rows) as all_rows
    from ledgers
    group by snapshot_id
),

ranked as (
    select
        *,
        count(*) over (partition by snapshot_id) > 1 as is_conflicting,
        row_number() over (partition by source, snapshot_id order by cutoff_at desc nulls last) as copy_number,
        -- A snapshot with no cutoff, or a tied one, may be the newest.
        coalesce(cutoff_at = max(cutoff_at) over (partition by source, is_ahead, is_pruned), true) as is_newest
    from dated
),

-- A stray row names a snapshot that is neither stated nor stored. One join finds both, so the ledgers are counted once.
counted as (
    select
        ranked.*,
        arrived.first_accepted_at,
        {% for ledger in ledgers %}
            cast(coalesce(arrived.{{ ledger }}_rows, 0) as bigint) as {{ ledger }}_rows,
        {% endfor %}
        sum(case when coalesce(ranked.snapshot_id, stored_ids.snapshot_id) is null then arrived.all_rows else 0 end)
            over () as stray_rows
    from ranked
    full outer join arrived on ranked.snapshot_id = arrived.snapshot_id
    left join stored_ids on arrived.snapshot_id = stored_ids.snapshot_id
),

measured as (
    select
        counted.*,
        -- Acceptances and outcomes carry their own times, so only reading them early is skew.
        cast({{ workaudit.greatest(
            'abs(' ~ between('counted.cutoff_at', 'counted.queued_read_at') ~ ')',
            'abs(' ~ between('counted.cutoff_at', 'counted.leased_read_at') ~ ')',
            between('counted.accepted_read_at', 'counted.cutoff_at'),
            between('counted.terminal_read_at', 'counted.cutoff_at'),
            'case when counted.cutoff_at is not null then 0 end',
        ) }} as {{ workaudit.sql_type('seconds') }}) as skew_seconds
    from counted
    where
        counted.copy_number = 1
        and not counted.is_pruned
        and (counted.is_newest or counted.is_unread or counted.is_asked_again)
),

inspected as (
    select
        *,
        {{ workaudit.joined(', ', unread) }} as unread_ledgers,
        {{ workaudit.joined('; ', miscounted) }} as miscounted_ledgers
    from measured
),

judged as (
    select
        *,
        case
            when is_conflicting or snapshot_id = '' then 'conflicting_snapshots'
            when flaw is not null then flaw
            when cutoff_at is null and distrust is not null then 'unreadable_evidence'
            when cutoff_at is null then 'no_cutoff'
            when is_ahead then 'cutoff_ahead'
            when distrust is not null then 'untrusted_server'
            when unread_ledgers <> '' then 'ledger_not_read'
            when miscounted_ledgers <> '' then 'row_count_differs'
            when skew_seconds > max_skew_seconds then 'skew_above_bound'
            when {{ between('cutoff_at', 'first_accepted_at') }} > max_skew_seconds
                then 'all_after_cutoff'
        end as incoherence,
        was_audited and (is_read_anew or is_asked_again) as would_correct,
        case when source_number is not null and is_asked_again then {{ again_since }} end as would_withdraw_from
    from inspected
),

-- Each coherent snapshot that states a generation, as this run reads it or else as it was stored.
generations as (
    select
        source as of_source,
        snapshot_id as of_snapshot_id,
        is_read,
        lag(generation) {{ in_order }} as last_generation,
        lag(cutoff_at) {{ in_order }} as last_cutoff_at
    from (
        select source, snapshot_id, cutoff_at, generation, true as is_read from judged
        where incoherence is null
        union all
        select stored.source, stored.snapshot_id, stored.cutoff_at, stored.generation, false
        from audited_before as stored
        left join judged
            on
                stored.source = judged.source and stored.snapshot_id = judged.snapshot_id
                and stored.cutoff_at = judged.cutoff_at
        where stored.is_coherent and judged.source is null
    ) as coherent
    where generation is not null
),

-- The newest snapshot of each source whose conclusions this run leaves standing.
undisturbed as (
    select stored.source, max(stored.cutoff_at) as cutoff_at
    from audited_before as stored
    left join judged
        on
            stored.source = judged.source and stored.snapshot_id = judged.snapshot_id
            and stored.cutoff_at = judged.cutoff_at
    left join (select source, min(would_withdraw_from) as cutoff_at from judged group by source) as withdrawals
        on stored.source = withdrawals.source
    where
        stored.is_coherent and coalesce(stored.pruned, '') <> 'alone'
        and not coalesce(judged.would_correct or stored.cutoff_at >= withdrawals.cutoff_at, false)
    group by stored.source
),

-- A wipe takes everything, so anything that is left from before the last cut shows that there was none.
compared as (
    select
        judged.*,
        coalesce(judged.cutoff_at < undisturbed.cutoff_at, false) as is_late,
        case
            when judged.kept_since < generations.last_cutoff_at then null
            when judged.generation <> generations.last_generation then generations.last_cutoff_at
        end as wiped_after,
        row_number() over (order by judged.source, judged.cutoff_at nulls first, judged.snapshot_id) as cut_number
    from judged
    left join undisturbed on judged.source = undisturbed.source
    left join generations
        on
            judged.source = generations.of_source and judged.snapshot_id = generations.of_snapshot_id
            and generations.is_read
),

this_audit as (
    select max(audit_id) as audit_id from {{ ref('workaudit', 'hist_workaudit__steps') }}
)

select
    this_audit.audit_id,
    this_audit.audit_id + compared.cut_number as revision,
    cast(coalesce(source_number, 1000 + dense_rank() over (order by source)) as integer) as source_number,
    {% for column in stated_columns if column not in ['source_number', 'distrust', 'flaw', 'kept_since', 'gap_from'] %}
        {{ column }},
    {% endfor %}
    {% for ledger in ledgers %}
        {{ ledger }}_rows,
    {% endfor %}
    skew_seconds,
    is_newest,
    is_ahead,
    is_late,
    would_correct and not is_late as is_correction,
    case
        when
            cut_number
            = min(case when incoherence is null and is_asked_again then cut_number end) over (partition by source)
            and incoherence is null
            then would_withdraw_from
    end as withdraws_from,
    incoherence,
    case incoherence
        when 'unreadable_evidence' then distrust
        when 'untrusted_server' then distrust
        when 'ledger_not_read' then 'not read: ' || unread_ledgers
        when 'row_count_differs' then miscounted_ledgers
    end as detail,
    -- Work that came and went unseen has no id to name, so the break in the evidence stands for it.
    case when wiped_after is not null then 'wiped' when gap_from is not null then 'gap_in_log' end as break_reason,
    case
        when wiped_after is not null then 'wipe:' || snapshot_id
        else 'gap:' || {{ workaudit.as_text('this_audit.audit_id') }}
    end as break_id,
    coalesce(wiped_after, gap_from) as break_at,
    -- A stray row could belong to any snapshot, so none of the newest is clear while there is one.
    cast(case when is_newest then stray_rows else 0 end as bigint) as rows_of_unknown_snapshot
from compared
cross join this_audit
where {{ 'false' if workaudit.is_dry_run() else 'true' }}
