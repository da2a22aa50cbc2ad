{# A table of the history of effects, or none before the first audit. Not ref(): models upstream of it read it too. #}
{% macro effects_history(name, beside=this) %}
    {% set relation = beside.incorporate(path={'identifier': name}) %}
    {{ return(load_relation(relation) if workaudit.is_running() else none) }}
{% endmacro %}


{#
    Those among the stored calls that no later record replaced. is_reread marks one that was read again under other
    identifying fields. It stays, as the other calls of its intent may have left the evidence.
#}
{% macro remembered_calls(stored, among) -%}
    {%- set is_replaced -%}
        later.is_revision and later.audit_id > kept.audit_id
        and (not later.is_id_reused or {{ workaudit.is_same_start('kept', 'later') }})
        and {{ workaudit.is_same_call('kept', 'later') }} and later.identified_by = kept.identified_by
        and coalesce(later.receipt_id = kept.receipt_id, true)
    {%- endset -%}
    select kept.*, rereads.last_audit_id is not null and rereads.last_audit_id > kept.audit_id as is_reread
    from ({{ workaudit.unmatched(among, 'kept', stored, 'later', is_replaced) }}) as kept
    left join (
        select source, tool_name, call_id, max(audit_id) as last_audit_id
        from {{ stored }}
        where is_revision and not is_id_reused and identified_by <> 'key'
        group by source, tool_name, call_id
    ) as rereads on {{ workaudit.is_same_call('kept', 'rereads') }} and not kept.is_id_reused
{%- endmacro %}


{% macro is_same_call(one, other) -%}
    {{ one }}.source = {{ other }}.source and {{ one }}.tool_name = {{ other }}.tool_name
    and {{ one }}.call_id = {{ other }}.call_id
{%- endmacro %}


{# An export may round its times, or have none. #}
{% macro is_same_start(one, other) -%}
    coalesce(abs({{ workaudit.seconds_between(one ~ '.started_at', other ~ '.started_at') }}) < 0.001, true)
{%- endmacro %}


{# The number of this audit in `this`, a table of history that must not be begun anew by mistake. #}
{% macro next_effects_audit() -%}
    {%- if workaudit.is_running() and model.config.materialized != 'incremental' -%}
        {{ workaudit.refuse('A `+materialized` config in your dbt_project.yml reaches ' ~ model.name
            ~ ' and would erase its history. Move that config under the name of your own project.') }}
    {%- elif workaudit.effects_history(this.identifier ~ '__before_prune') -%}
        {{ workaudit.refuse('A prune was interrupted. Drop ' ~ this.identifier ~ ' if it exists, then rename '
            ~ this.identifier ~ '__before_prune to it.') }}
    {%- endif -%}
    cast({{ '(select coalesce(max(audit_id), 0) + 1 from ' ~ this ~ ')' if is_incremental() else 1 }} as bigint)
{%- endmacro %}


{#
    For prune_history and reset_history, which commit it.

    `before` forgets each intent whose calls are all earlier, unless it was ever part of a finding.
    `source` alone forgets that source, with its incidents. With neither, all is forgotten.
#}
{% macro forget_effects(before=none, source=none) %}
    {% for node in graph.nodes.values() if node.name == 'hist_workaudit__calls' %}
        {% do workaudit.forget_effects_beside(api.Relation.create(node.database, node.schema, node.alias), before, source) %}
    {% else %}
        {# The models are disabled unless the vars of an audit are given. #}
        {% do workaudit.forget_effects_beside(ref('workaudit', 'hist_workaudit__snapshots'), before, source) %}
    {% endfor %}
{% endmacro %}


{% macro forget_effects_beside(beside, before, source) %}
    {# dbt opens no transaction for a drop, and refuses to commit without one. #}
    {% call statement('begin') %}select 1{% endcall %}
    {% set delete = workaudit.delete_rows %}
    {% set of_source = 'true' if source is none else 'kept.source = ' ~ workaudit.literal(source | string) %}
    {% set calls = workaudit.effects_history('hist_workaudit__calls', beside) %}
    {% set findings = workaudit.effects_history('hist_workaudit__effects', beside) %}
    {% if before is none %}
        {# Calls go first, so that a run which is cut off leaves nothing to be found anew. #}
        {% for name in ['hist_workaudit__calls', 'int_workaudit__calls', 'hist_workaudit__effects',
            'int_workaudit__effect_findings', 'int_workaudit__effect_incidents', 'workaudit__effect_incidents',
            'workaudit__duplicate_effects', 'workaudit__unstable_keys', 'workaudit__effects_gate', 'workaudit__tools',
            'workaudit__effect_fields'] %}
            {% set relation = workaudit.effects_history(name, beside) %}
            {% if relation and source is none %}
                {% do adapter.drop_relation(relation) %}
            {% elif relation and name != 'workaudit__tools' %}
                {% do delete(relation, 'coalesce(' ~ of_source ~ ', false)') %}
            {% endif %}
        {% endfor %}
    {% elif calls and findings %}
        {% set time = workaudit.as_instant(workaudit.literal(before | string), 'text') %}
        {% set condition %}
            {{ of_source }} and coalesce(kept.started_at < {{ time }}, false) and kept.problem is null
            and not kept.is_id_reused
            and not exists (select 1 from {{ calls }} as other where other.intent = kept.intent and other.started_at >= {{ time }})
            and not exists (select 1 from {{ findings }} as found where found.intent = kept.intent)
            and not exists (select 1 from {{ findings }} as found where found.likeness = kept.likeness)
            {#- A record that is gone would no longer replace the one before it. #}
            {%- for differs in ['other.problem is not null', 'other.intent is distinct from kept.intent'] %}
            and not exists (
                select 1 from {{ calls }} as other
                where other.call_id = kept.call_id and other.audit_id < kept.audit_id and {{ differs }}
            )
            {%- endfor %}
        {% endset %}
        {% do delete(calls, condition) %}
    {% endif %}
{% endmacro %}
