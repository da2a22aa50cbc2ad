{#
    The guard on the commit. An audit's models may be built in separate invocations, so each signs
    hist_workaudit__steps once it is built. None is built twice, or on what another audit left: that would commit a
    wrong history. Not every engine has locks, so an audit that another has overtaken finds that out here, and stops.
#}
{% macro before_step() %}
    {% if workaudit.has_warehouse() and not workaudit.is_dry_run() and model.name != 'hist_workaudit__steps' %}
        {% set signed = workaudit.take_turn(with_signatures=true) %}
        {% for name in workaudit.steps_before(model.depends_on.nodes) if (name | replace('hist_workaudit__steps', 'begun')) not in signed %}
            {{ workaudit.refuse(name ~ ' was left out of this audit. Build every workaudit model, in order.') }}
        {% endfor %}
        {% if model.name in signed %}
            {{ workaudit.refuse(model.name ~ ' was built in this audit already. Begin a new one: select hist_workaudit__steps+.') }}
        {% endif %}
        {% do workaudit.check_planted() if model.name == 'hist_workaudit__snapshots' and workaudit.plants() else none %}
        {% do workaudit.run_statements(adapter.dispatch('settings_for_steps', 'workaudit')()) %}
    {% endif %}
    {{ return('') }}
{% endmacro %}


{% macro after_step() %}
    {% if workaudit.has_warehouse() and not workaudit.is_dry_run() %}
        {% set name = 'begun by ' ~ invocation_id if model.name == 'hist_workaudit__steps' else model.name %}
        {% do workaudit.run_statements(workaudit.signing(name)) %}
        {% do workaudit.run_statements(workaudit.sweep()) if model.name == 'hist_workaudit__snapshots' else none %}
        {% do workaudit.run_statements(adapter.dispatch('after_building', 'workaudit')(this)) %}
    {% endif %}
    {{ return('') }}
{% endmacro %}


{% macro signing(step) %}
    {% set steps = workaudit.history_place('steps') %}
    {{ return(workaudit.inserting('steps', 'select max(audit_id) as audit_id, ' ~ workaudit.literal(step) ~ ' as step from ' ~ steps)) }}
{% endmacro %}


{% macro take_turn(with_signatures=false) %}
    {% set has_begun = workaudit.has_warehouse() and 'model.workaudit.hist_workaudit__steps' in selected_resources %}
    {% if not with_signatures and (not has_begun or workaudit.is_dry_run()) %}
        {{ return('') }}
    {% endif %}
    {% do workaudit.run_statements(adapter.dispatch('lock_history', 'workaudit')()) %}
    {% set steps = workaudit.history_relation('steps') %}
    {% set query = 'select step from ' ~ steps ~ ' where audit_id = (select max(audit_id) from ' ~ steps ~ ')' %}
    {% set signed = run_query(query).columns[0].values() | list if steps else [] %}
    {% if 'load' in signed or signed | unique | list != signed or (has_begun and 'begun by ' ~ invocation_id not in signed) %}
        {{ workaudit.refuse('Another audit, load or prune has written here since this audit began, so this one stops. '
            ~ 'Begin a new one: select hist_workaudit__steps+.') }}
    {% endif %}
    {{ return(signed if with_signatures else '') }}
{% endmacro %}


{% macro steps_before(parents) %}
    {% set names = [] %}
    {% for parent in parents if parent.startswith('model.workaudit.') and '__self_check' not in parent %}
        {% set node = graph.nodes[parent] %}
        {% do names.extend(workaudit.steps_before(node.depends_on.nodes) if node.config.materialized == 'ephemeral' else [node.name]) %}
    {% endfor %}
    {{ return(names) }}
{% endmacro %}


{# A query: the id of an audit that begins now. #}
{% macro next_audit(steps, snapshots) -%}
    {%- set span = workaudit.revisions_per_audit() -%}
    select cast(last_id - mod(last_id, {{ span }}) + {{ span }} as bigint) as audit_id
    from (
        select coalesce(max(audit_id), 0) as last_id
        from (select audit_id from {{ steps }} union all select revision from {{ snapshots }}) as used
    ) as last_audit
{%- endmacro %}


{% macro begin_audit() %}
    {% do workaudit.refuse_unknown_vars() %}
    {% do workaudit.require_scratch_schema() if workaudit.is_self_check() %}
    {# The audit depends on every input, so that selecting all that follows from one begins a new audit. #}
    {% do workaudit.sources() %}
    {% for name in ['snapshots', 'acknowledgements'] + workaudit.ledgers() if not workaudit.named_relation(name) %}
        {% do source('workaudit', name) if var('workaudit_snapshots', none) is none else none %}
    {% endfor %}
    {% if workaudit.has_warehouse() %}
        {# An audit of work with no evidence fails before it makes a table. One of tool calls alone needs none. #}
        {% if workaudit.has_ledgers() and not workaudit.is_demo() and 'model.workaudit.int_workaudit__cuts' in selected_resources %}
            {% do workaudit.input('snapshots', required=[]) %}
        {% endif %}
        {% do log('workaudit: nothing is audited under --empty, --sample or a partial --defer.', info=true) if workaudit.is_dry_run() %}
        {% do workaudit.run_statements(adapter.dispatch('lock_history', 'workaudit')()) if not workaudit.is_for_the_command() %}
        {% do adapter.dispatch('note_other_audits', 'workaudit')() %}
        {% do workaudit.migrate_history() %}
        {# The command only compiles, so nothing else would commit. #}
        {% do workaudit.commit() if workaudit.is_for_the_command() %}
    {% endif %}
    {{ return('') }}
{% endmacro %}
