{#
    dbt run --select +workaudit__self_check --vars 'workaudit_self_check: true'

    The var moves the package to a scratch schema, and replaces every setting with these.
#}
{% macro is_self_check() %}
    {{ return(var('workaudit_self_check', false) is true) }}
{% endmacro %}


{% macro self_check_settings() %}
    {% set table = "ref('workaudit', 'workaudit__self_check_{}')" %}
    {{ return(dict(
        sources={'log': {'events': table.format('events')}, 'table': {'jobs': table.format('jobs')}},
        cutoff='2020-01-01 12:00:00',
        **({'tool_calls': table.format('calls'), 'write_tools': {'pay': ['order.id']}} if workaudit.reads_json() else {})
    )) }}
{% endmacro %}


{# Each model comes here as it is parsed, most through ref(). dbt gives a package's dbt_project.yml no vars. #}
{% macro into_scratch_schema() %}
    {% do config(schema='workaudit_self_check') if workaudit.is_self_check() %}
{% endmacro %}


{% macro require_scratch_schema() %}
    {% do workaudit.into_scratch_schema() %}
    {% for node in (graph.nodes.values() if workaudit.is_running() else []) %}
        {% if node.unique_id in selected_resources and not node.unique_id.startswith('model.workaudit.') %}
            {{ workaudit.refuse('The self-check must run alone, and ' ~ node.name ~ ' is selected too. Run: '
                ~ "dbt run --select +workaudit__self_check --vars 'workaudit_self_check: true'") }}
        {% elif workaudit.is_stored(node) and 'self_check' not in node.schema | lower %}
            {{ workaudit.refuse('The self-check needs a scratch schema, but your project puts ' ~ node.name ~ ' in '
                ~ node.schema ~ '. Nothing was changed. Run it on a target whose schema has self_check in its name.') }}
        {% endif %}
    {% endfor %}
    {{ return('') }}
{% endmacro %}


{% macro is_stored(node) %}
    {{ return(node.unique_id.startswith('model.workaudit.') and node.config.materialized != 'ephemeral') }}
{% endmacro %}


{# A model's query: rows of text, from lines in which | separates the values and the first has the names. #}
{% macro self_check_rows() %}
    {% do workaudit.require_scratch_schema() %}
    {% set lines, rows = caller().strip().splitlines(), [] %}
    {% for line in lines[1:] %}
        {% set row = {} %}
        {% for name, value in zip(lines[0].split('|') | map('trim'), line.split('|') | map('trim')) %}
            {% do row.update({name: '2020-01-01 ' ~ value ~ ':00' if value and name.endswith('_at') else value or none}) %}
        {% endfor %}
        {% do rows.append(row) %}
    {% endfor %}
    {{ workaudit.text_rows(rows) }}
{% endmacro %}


{# Compares each `expected` of the query with what was found, and drops all that the self-check made. #}
{% materialization workaudit_self_check, default %}
    {% do workaudit.require_scratch_schema() %}
    {% set cases, faults = workaudit.rows_of(sql), [] %}
    {% for case in cases if case.expected != case.found %}
        {% do faults.append('"' ~ case.name ~ '" should be ' ~ (case.expected or 'absent') ~ ', but is ' ~ (case.found or 'absent')) %}
    {% endfor %}
    {% do workaudit.drop_self_check() %}
    {{ workaudit.refuse_engine(faults or ['no case was judged']) if faults or not cases }}
    {% set count = cases | length + workaudit.planted_cases() | length + workaudit.planted_flaws() | length %}
    {{ log('workaudit: the self-check passed on ' ~ target.type ~ ', with ' ~ count ~ ' cases.'
        ~ ('' if workaudit.reads_json() else ' Tool calls cannot be audited on this engine.'), info=true) }}
    {% call noop_statement('main', 'PASSED') %}{% endcall %}
    {{ return({'relations': []}) }}
{% endmaterialization %}


{# A schema goes only if it was named for the self-check alone. #}
{% macro drop_self_check() %}
    {% set relations, schemas = [workaudit.history_place('problems'), workaudit.history_place('days')], [] %}
    {% for node in graph.nodes.values() if workaudit.is_stored(node) %}
        {% do relations.append(api.Relation.create(node.database, node.schema, node.alias)) %}
    {% endfor %}
    {% for relation in relations %}
        {% if relation.schema.lower().endswith('workaudit_self_check') %}
            {% do schemas.append(relation.without_identifier()) %}
        {% elif load_cached_relation(relation) %}
            {% do adapter.drop_relation(load_cached_relation(relation)) %}
        {% endif %}
    {% endfor %}
    {% for schema in schemas | unique %}
        {% do adapter.drop_schema(schema) %}
    {% endfor %}
    {% call statement('begin') %}select 1{% endcall %}
    {% do adapter.commit() %}
{% endmacro %}
