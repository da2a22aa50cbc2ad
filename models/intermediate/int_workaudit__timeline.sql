-- Each revision that this audit writes. The coherent ones of a source have a place in order, and one of three parts:
--   late      older than a snapshot that is not judged again. It is counted, and what it shows is learnt from now on.
--   read      judged on its rows, after all that is remembered.
--   restated  the newest that history has, where none is read, so that decisions and late facts reach the source.
{% set columns = workaudit.snapshot_columns() %}
{% set no_time, no_text = workaudit.null_as('instant'), workaudit.null_as('text') %}

with

cuts as (
    select * from {{ ref('workaudit', 'int_workaudit__cuts') }}
),

bases as (
    select snapshots.*, revisions.source_number
    from {{ workaudit.stored('snapshots') }} as snapshots
    inner join {{ ref('workaudit', 'int_workaudit__revisions') }} as revisions
        on snapshots.revision = revisions.revision
    where revisions.is_base
),

this_run as (
    select max(audit_id) as audit_id, (select max(max_age_seconds) from cuts) as max_age_seconds
    from {{ ref('workaudit', 'hist_workaudit__steps') }}
),

read_now as (
    select distinct source from cuts
    where incoherence is null and not is_late
),

written as (
    select
        -- An incoherent snapshot's ids are kept apart from its source's.
        case
            when cuts.incoherence is null then cuts.source_number
            else cast(cuts.revision - cuts.audit_id + 1000000 as integer)
        end as source_number,
        case when cuts.incoherence is not null then 'incoherent' when cuts.is_late then 'late' else 'read' end as part,
        cuts.incoherence, cuts.is_newest, cuts.break_reason, cuts.break_id, cuts.break_at, cuts.first_new_row_at,
        {{ workaudit.select_list(columns, {
            'read_audit_id': 'cuts.audit_id', 'read_revision': 'cuts.revision', 'must_be_read_again': 'false',
            'is_coherent': 'cuts.incoherence is null', 'rows_without_work_id': '0', 'rows_after_cutoff': '0',
        }, 'cuts') }}
    from cuts

    union all
    select
        bases.source_number, 'restated', {{ no_text }}, false,
        {{ no_text }}, {{ no_text }}, {{ no_time }}, {{ no_time }},
        {{ workaudit.select_list(columns, {
            'audit_id': 'this_run.audit_id',
            'revision': 'this_run.audit_id + ' ~ workaudit.revisions_per_audit()
                ~ ' - row_number() over (order by bases.source)',
            'is_correction': 'false',
            'withdraws_from': no_time,
            'max_age_seconds': 'coalesce(' ~ workaudit.max_age_seconds() ~ ', this_run.max_age_seconds)',
        }, 'bases') }}
    from bases
    cross join this_run
    left join read_now on bases.source = read_now.source
    where bases.pruned is null and read_now.source is null
),

placed as (
    select
        *,
        cast(row_number() over (partition by source_number order by revision) as integer) as place
    from written
)

select
    placed.*,
    max(placed.place) over (partition by placed.source_number) as last_place,
    -- Where memory enters.
    coalesce(min(case when placed.part <> 'late' then placed.place end) over (partition by placed.source_number), 0)
        as first_place,
    bases.revision as base_revision,
    bases.cutoff_at as base_cutoff_at,
    coalesce(placed.reading <> bases.reading, false) as has_new_reading,
    coalesce(placed.reading <> bases.reading or placed.completions <> bases.completions, false)
        as has_new_completions,
    coalesce(placed.reading <> bases.reading or placed.rules <> bases.rules, false) as has_new_rules
from placed
left join bases on placed.source_number = bases.source_number
