{#
    Ledgers, status tables and logs all become rows of one shape, each of which counts as one thing at its cutoff.
    This is the select list of such a row. What is not stated is null. An outcome's `began_at` is when its try began.
#}
{% macro ledger_row(ledger, counted_as) -%}
    {%- set kinds = {
        'happened_at': 'instant', 'attempt_id': 'text', 'worker_id': 'text', 'release': 'text', 'available_at': 'instant',
        'lease_expires_at': 'instant', 'outcome': 'text', 'authorized_by': 'text', 'reopened_at': 'instant',
        'is_time_stated': 'boolean', 'heard_at': 'instant', 'attention': 'text', 'retention_seconds': 'seconds',
        'runs_unseen': 'boolean', 'began_at': 'instant',
    } -%}
    {%- set stated = kwargs -%}
    select
        source_number,
        place,
        namespace,
        nullif(work_id, '') as work_id,
        {{ workaudit.descriptions() | join(', ') }},
        cast('{{ ledger }}' as {{ workaudit.sql_type('text') }}) as ledger,
        cast({{ counted_as }} as {{ workaudit.sql_type('text') }}) as counted_as,
        {{- workaudit.select_list(kinds, stated) | indent(4) }}
{%- endmacro %}


{# What any of an id's rows may say about it. `labels` holds those that an earlier audit read, as JSON. #}
{% macro descriptions() %}
    {% set names = ['task', 'queue', 'parent_id', 'due_at', 'labels'] %}
    {% for _ in workaudit.labels() %}{% do names.append('label_' ~ loop.index) %}{% endfor %}
    {{ return(names) }}
{% endmacro %}


{% macro describing_columns(input) -%}
    {{ workaudit.column(input, 'task') }} as task,
    {{ workaudit.column(input, 'queue') }} as queue,
    {{ workaudit.column(input, 'parent_id') }} as parent_id,
    {{ workaudit.column(input, 'due_at', 'instant') }} as due_at,
    {{ workaudit.null_as('text') }} as labels
    {%- for label in workaudit.labels() %},
    {{ workaudit.column(input, label) }} as label_{{ loop.index }}
    {%- endfor %}
{%- endmacro %}


{# An aggregate: the labels that a group's rows have between them, as a JSON object. #}
{% macro labels_of_rows() -%}
    {%- set labels = {} -%}
    {%- for label in workaudit.labels() %}{% do labels.update({label: 'max(label_' ~ loop.index ~ ')'}) %}{% endfor -%}
    {%- if labels -%}
        coalesce(max(labels), case when coalesce({{ labels.values() | join(', ') }}, null) is not null then {{ workaudit.json_of(labels) }} end)
    {%- else -%}
        {{ workaudit.null_as('text') }}
    {%- endif -%}
{%- endmacro %}


{# A query: each row of a relation once for each label, with that `label` and its `value`. #}
{% macro by_label(relation) -%}
    {%- for label in workaudit.labels() %}
        select *, {{ workaudit.as_text(workaudit.literal(label)) }} as label, {{ workaudit.json_text('labels', label) }} as value
        from {{ relation }}
        {{ 'union all' if not loop.last }}
    {%- endfor %}
{%- endmacro %}


{# What a row with this outcome counts as: the policy's name for it, or else why it is no claim. #}
{% macro outcome_counts_as(outcome, authorized_by) -%}
    {%- set policy = workaudit.terminal_policy() -%}
    case
        {%- for name, words in workaudit.outcome_words().items() %}
        {%- set is_this = outcome ~ ' in (' ~ workaudit.literals(words) ~ ')' %}
        {%- if loop.first and not policy[name].needs_authorization %}
        when {{ outcome }} = {{ workaudit.literal(name) }} then {{ workaudit.literal(name) }}
        {%- elif policy.get(name, {}).needs_authorization %}
        when {{ is_this }} and {{ authorized_by }} is null then 'unauthorized_outcome'
        {%- endif %}
        when {{ is_this }} then {{ workaudit.literal(name if name in policy else 'abandoned_outcome') }}
        {%- endfor %}
        else 'unrecognised_outcome'
    end
{%- endmacro %}


{# All that a row can count as, other than an outcome of the policy. #}
{% macro kinds_of_row() %}
    {{ return([
        'acceptance', 'submission', 'later_acceptance', 'after_cutoff', 'incomplete_row',
        'queue_entry', 'paused_entry', 'assumed_entry', 'stranded_entry', 'unstarted_entry', 'absent_entry', 'unrecorded_entry',
        'valid_lease', 'expired_lease', 'reopened_outcome', 'unauthorized_outcome', 'unrecognised_outcome',
        'abandoned_outcome', 'unanswered_call', 'wiped', 'gap_in_log', 'unjudged',
    ]) }}
{% endmacro %}


{# The words of int_workaudit__sightings for an id with two claims, which are also its reasons. #}
{% macro sightings_of_two_claims() %}
    {{ return([
        'queued_leased_and_terminal', 'queued_and_terminal', 'leased_and_terminal', 'two_outcomes', 'finished_twice',
        'queued_and_leased', 'two_queue_entries', 'two_leases',
    ]) }}
{% endmacro %}


{% macro sightings_with_an_outcome() %}
    {{ return(['terminal'] + workaudit.sightings_of_two_claims()[:5]) }}
{% endmacro %}


{# An aggregate: whether any row meets the condition. Never null. #}
{% macro any_row(condition, over='') -%}
    (max(case when {{ condition }} then 1 else 0 end) {{ over }} = 1)
{%- endmacro %}


{# An aggregate: each bit that any row has. #}
{% macro bits_of_rows(bits) -%}
    {{ 'bitor_agg' if target.type == 'snowflake' else 'bit_or' }}({{ bits }})
{%- endmacro %}


{# A window: the text of the last turn that has one. Postgres cannot ignore nulls, so the turn goes in front. #}
{% macro last_text(text, over) -%}
    substr(max({{ workaudit.as_text('1000000000 + turn') }} || {{ text }}) {{ over }}, 11)
{%- endmacro %}


{# Two aliases differ in any of these columns. #}
{% macro differ(one, other, columns) -%}
    ({% for column in columns %}{{ '\n    or ' if not loop.first }}{{ one }}.{{ column }} is distinct from {{ other }}.{{ column }}{% endfor %})
{%- endmacro %}
