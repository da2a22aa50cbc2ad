{# A subquery: each reason, apart from its findings and its age, why a source's evidence cannot be called clear. #}
{% macro doubts() -%}
{%- set no_text = workaudit.null_as('text') -%}
{#- In order of precedence: how often each occurs in a deciding snapshot, its reason and its detail. -#}
{%- set kinds = [
    ('case when is_first then problem_count end', 'problem', 'problem_detail'),
    ('case when not is_coherent then 1 end', 'reason', 'detail'),
    ('case when is_newest and blind_spot is not null then 1 end', 'blind_reason', 'blind_spot'),
    ('rows_without_work_id', "'row_without_work_id'", no_text),
    ('rows_of_unknown_snapshot', "'rows_of_unknown_snapshot'", no_text),
    ('case when cutoff_at = first_coherent_at then pending_count end', "'second_cut_needed'", no_text),
] -%}
(
    select *
    from (
        select
            source,
            case when precedence > 0 then snapshot_id end as snapshot_id,
            precedence,
            {%- for column in ['occurrences', 'reason', 'detail'] %}
            {%- set part = loop.index0 %}
            case precedence
                {%- for kind in kinds %}
                when {{ loop.index0 }} then {{ kind[part] }}
                {%- endfor %}
            end as {{ column }}{{ ',' if not loop.last }}
            {%- endfor %}
        from (
            select
                *,
                min(case when is_coherent then cutoff_at end) over (partition by source) as first_coherent_at,
                first_value(job) over (partition by source order by read_audit_id desc, revision desc) as last_job,
                row_number() over (partition by source order by decides desc, snapshot_id) = 1 as is_first
            from {{ workaudit.standing() }} as standing
        ) as snapshots
        {#- The command notes what it could not read or finish, and a null reason when all went well again. #}
        left join (
            select
                job as problem_job, min(reason) as problem, min(detail) as problem_detail, count(*) as problem_count,
                {#- BigQuery wants an outer join to have an equality between its sides. #}
                count(*) > 0 as has_problem
            from (
                select *, rank() over (partition by job order by noted_at desc) as recency
                from {{ workaudit.stored('problems') }} as noted
            ) as ranked
            where recency = 1 and reason is not null
            group by job
        ) as problems
            on snapshots.decides = problems.has_problem and coalesce(snapshots.last_job, problems.problem_job) = problems.problem_job
        cross join ({% for _ in kinds %}select {{ loop.index0 }} as precedence{{ ' union all ' if not loop.last }}{% endfor %}) as kinds
        where decides
    ) as candidates
    where occurrences > 0
)
{%- endmacro %}
