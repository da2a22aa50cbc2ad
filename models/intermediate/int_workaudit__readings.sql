-- Each cutoff at which this run judges an event log or a status table.
-- depends_on: {{ ref('workaudit', 'hist_workaudit__steps') }}
{{ config(enabled=workaudit.has_sources()) }}
{% set between, after, epoch = workaudit.seconds_between, workaudit.seconds_after, workaudit.epoch() %}
{% set most_cutoffs = 1024 %}
{% set no_time, no_text = workaudit.null_as('instant'), workaudit.null_as('text') %}

with

tables as (
    {% if workaudit.has_sources('events') %}
        select
            source_number,
            sum(row_count) as row_count,
            min(first_row_at) as first_row_at,
            min(first_new_row_at) as first_new_row_at,
            max(newest_row_at) as newest_row_at,
            -- A row cannot have happened after it was loaded.
            case when max(words.loaded_at) < max(words.newest_row_at) then max(words.loaded_at) end as synced_at,
            {{ no_time }} as last_promise_at,
            max(case when event = 'accepted' then 1 else 0 end) as acceptances,
            max(case when event = 'enqueued' then 1 else 0 end) as queue_entries,
            min(case when meaning = 'completed' and not may_be_vague then plain_word end) as completion_word
        from {{ ref('workaudit', 'int_workaudit__log_words') }} as words
        group by source_number
    {% endif %}
    {{ 'union all' if workaudit.has_sources('events') and workaudit.has_sources('jobs') }}
    {% if workaudit.has_sources('jobs') %}
        select
            source_number,
            count(*) as row_count,
            min(coalesce(accepted_at, started_at, ended_at, updated_at)) as first_row_at,
            {{ no_time }} as first_new_row_at,
            max({{ workaudit.greatest(
                'accepted_at', 'updated_at', 'heartbeat_at', 'started_at', 'ended_at', 'valid_from',
                'case when valid_to <= current_timestamp then valid_to end'
            ) }}) as newest_row_at,
            -- A table of endings may rightly be quiet, so it holds no cutoff back.
            max(case when role <> 'ending' then loaded_at end) as synced_at,
            max(case when role = 'promise' and not is_deleted then accepted_at end) as last_promise_at,
            1 as acceptances,
            1 as queue_entries,
            {{ no_text }} as completion_word
        from {{ ref('workaudit', 'stg_workaudit__jobs') }}
        group by source_number, role
    {% endif %}
),

-- Tables that are synced apart agree only up to the earlier sync.
contents as (
    select
        source_number,
        cast(sum(row_count) as bigint) as row_count,
        min(first_row_at) as first_row_at,
        min(first_new_row_at) as first_new_row_at,
        coalesce(min(synced_at), max(newest_row_at)) as newest_row_at,
        min(synced_at) is not null as is_synced,
        max(last_promise_at) as last_promise_at,
        max(acceptances) = 1 as has_acceptances,
        max(queue_entries) = 1 as has_queue_entries,
        min(completion_word) as completion_word
    from tables
    group by source_number
),

audited as (
    select * from ({{ workaudit.current_snapshots(workaudit.stored('snapshots')) }}) as snapshots
    where is_coherent
),

prunes as (
    select source, max(cutoff_at) as cutoff_at from audited
    where pruned = 'with_earlier'
    group by source
),

lasts as (
    {{ workaudit.last_audited() }}
),

-- The first row of a log that was seen by an audit which then died.
unstored as (
    select reads.source, min(reads.first_new_row_at) as first_row_at
    from {{ workaudit.stored('reads') }} as reads
    left join (select source, max(read_revision) as revision from audited group by source) as stored
        on reads.source = stored.source
    where reads.revision > coalesce(stored.revision, 0)
    group by reads.source
),

-- What a log has shown of its habits is remembered. So is its extent, where only its new rows were handed over.
measured as (
    select
        sources.*,
        coalesce(contents.row_count, 0) + case when sources.is_partial then coalesce(lasts.row_count, 0) else 0 end
            as row_count,
        coalesce(case when sources.is_partial then lasts.first_row_at end, contents.first_row_at) as first_row_at,
        {{ workaudit.greatest('contents.newest_row_at', 'case when sources.is_partial then lasts.newest_row_at end') }}
            as newest_row_at,
        {% for habit in ['has_acceptances', 'has_queue_entries'] %}
            coalesce(contents.{{ habit }} or (lasts.{{ habit }} and lasts.rules = sources.rules), false) as {{ habit }},
        {% endfor %}
        coalesce(
            contents.completion_word, case when lasts.completions = sources.completions then lasts.completion_word end
        ) as completion_word,
        contents.first_new_row_at,
        contents.last_promise_at,
        sources.is_live or coalesce(contents.is_synced, false) as is_growing,
        lasts.cutoff_at as last_audited_at,
        coalesce(not sources.is_partial and contents.row_count < lasts.row_count, false) as has_lost_rows,
        case
            when
                unstored.first_row_at is not null and coalesce(contents.first_new_row_at > unstored.first_row_at, true)
                and coalesce(lasts.reading = sources.reading, true)
                then unstored.first_row_at
            -- A damaged line that has rotated away was not mended. A recorder's doubts are not about its lines.
            when
                sources.is_log and lasts.blind_spot is not null and sources.blind_spot is null
                and sources.stated_cutoff_at is null and not sources.is_partial
                and contents.first_row_at > lasts.first_row_at and lasts.reading = sources.reading
                then lasts.first_row_at
        end as gap_from
    from {{ ref('workaudit', 'stg_workaudit__sources') }} as sources
    left join contents on sources.source_number = contents.source_number
    left join lasts on sources.source = lasts.source
    left join unstored on sources.source = unstored.source
),

completed as (
    select
        *,
        case
            when is_log and {{ between('first_row_at', 'newest_row_at') }} > late
                then {{ after('newest_row_at', '-late') }}
            else newest_row_at
        end as complete_at
    from measured
),

cut as (
    select
        *,
        case
            when row_count = 0 and blind_spot is null and (is_log or not is_live) and stated_cutoff_at is null then null
            when stated_cutoff_at is not null then stated_cutoff_at
            when is_live then {{ workaudit.greatest(workaudit.now(), 'newest_row_at') }}
            when {{ between('newest_row_at', 'last_audited_at') }} > late
                then case when not has_lost_rows then complete_at end
            else {{ workaudit.greatest('complete_at', 'last_audited_at') }}
        end as last_cutoff_at
    from completed
),

-- Whole multiples of the step since 1970, so that a second backfill meets the same cutoffs.
steps as (
    select
        source_number,
        source,
        first_row_at,
        backfill,
        floor({{ between(epoch, 'last_cutoff_at') }}) as last_second,
        -- An engine may divide by this before it filters.
        nullif(ceil(backfill_every) * ceil(backfill / backfill_every / {{ most_cutoffs }}), 0) as step
    from cut
    where backfill > 0
),

past as (
    select
        steps.*,
        {{ after(epoch, '(floor((steps.last_second - 1) / steps.step) + 1 - numbers.generated_number) * steps.step') }}
            as cutoff_at
    from steps
    cross join ({{ dbt.generate_series(most_cutoffs) }}) as numbers
    where (numbers.generated_number - 1) * steps.step < steps.backfill
),

cutoffs as (
    select source_number, last_cutoff_at as cutoff_at from cut
    union all
    select past.source_number, past.cutoff_at
    from past
    left join prunes on past.source = prunes.source
    left join audited on past.source = audited.source and past.cutoff_at = audited.cutoff_at
    where past.cutoff_at >= past.first_row_at and audited.source is null
        and coalesce(past.cutoff_at > prunes.cutoff_at, true)
),

readings as (
    select
        {% for column in [
            'source_number', 'source', 'is_log', 'is_growing', 'is_cutoff_typed', 'has_promises', 'has_acceptances',
            'has_queue_entries', 'completion_word', 'late', 'lease', 'start_within', 'clock_skew',
            'retention', 'reuse_after',
            'job', 'note', 'max_age_seconds', 'row_count', 'first_row_at', 'newest_row_at',
            'rules', 'reading', 'completions',
        ] %}
            cut.{{ column }},
        {% endfor %}
        cutoffs.cutoff_at,
        lag(cutoffs.cutoff_at) over (partition by cut.source_number order by cutoffs.cutoff_at) as previous_cutoff_at,
        coalesce(cutoffs.cutoff_at = cut.last_cutoff_at, true) as is_last,
        cut.blind_spot,
        prunes.cutoff_at as pruned_until,
        coalesce(
            not cut.is_cutoff_typed
            and {{ between('cut.last_cutoff_at', 'cut.last_promise_at') }} > greatest(cut.late, 3600),
            false
        ) as are_jobs_behind,
        -- Rows after a typed cutoff are not stored, so they must be read again.
        {% for column in ['bookmark', 'first_new_row_at', 'gap_from'] %}
            case when cutoffs.cutoff_at = cut.last_cutoff_at and not cut.is_cutoff_typed then cut.{{ column }} end
                as {{ column }},
        {% endfor %}
        case
            when cut.row_count = 0 and cut.blind_spot is null and (cut.is_log or not cut.is_live) then 'no_rows'
            when cutoffs.cutoff_at is null and cut.newest_row_at is not null then 'cut_short'
            -- A recorder's first rows may rightly be a moment newer than its cutoff.
            when cutoffs.cutoff_at < cut.first_row_at
                and (cut.is_cutoff_typed or {{ between('current_timestamp', 'cut.first_row_at') }} > 300)
                then 'all_after_cutoff'
        end as flaw
    from cut
    inner join cutoffs on cut.source_number = cutoffs.source_number
    left join prunes on cut.source = prunes.source
)

select
    *,
    source || '@'
    || coalesce({{ workaudit.as_text('cast(floor(' ~ between(epoch, 'cutoff_at') ~ ') as bigint)') }}, 'none')
        as snapshot_id
from readings
