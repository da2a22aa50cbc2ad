{# The ledgers' evidence, and on an unproven engine the planted rows. #}
{% macro inputs(name, required) %}
    {% set stated = [workaudit.input(name, required)] if workaudit.has_ledgers() else [] %}
    {{ return(stated + ([workaudit.planted_input(name)] if workaudit.plants() else [])) }}
{% endmacro %}


{# Those of these columns that a ledger has. An aggregate of another would still cost its room in every group. #}
{% macro columns_of_ledgers(wanted) %}
    {% set names = [] %}
    {% for ledger in workaudit.ledgers() if workaudit.has_ledgers() and model.resource_type != 'unit_test' %}
        {% do names.extend(workaudit.input(ledger, []).columns) %}
    {% endfor %}
    {{ return(wanted | select('in', names) | list if workaudit.has_warehouse() and not workaudit.plants() else wanted) }}
{% endmacro %}


{% macro reads_ledgers() %}
    {{ return(workaudit.has_ledgers() or workaudit.plants()) }}
{% endmacro %}


{# Where an input is and which columns it has: the relation in its var, else what `workaudit load` fills. #}
{% macro input(name, required) %}
    {% set named = workaudit.named_relation(name) %}
    {% if named %}
        {{ return(workaudit.described(named, 'workaudit_' ~ name, required)) }}
    {% elif workaudit.is_demo() %}
        {{ return(workaudit.described(ref('workaudit', name), name, required)) }}
    {% endif %}

    {# Half of one system's evidence and half of another's would give confident nonsense. #}
    {% if var('workaudit_snapshots', none) is not none %}
        {{ workaudit.refuse('The var workaudit_snapshots is set, but workaudit_' ~ name ~ ' is not.') }}
        {{ return(workaudit.no_input()) }}
    {% endif %}
    {% set loaded = workaudit.loaded(name, required) %}
    {% if not loaded.columns %}
        {{ workaudit.refuse('workaudit has no evidence: the var workaudit_' ~ name ~ ' is not set and nothing '
            ~ 'was loaded. Set workaudit_sources or the five vars, run `workaudit load`, or add --exclude package:workaudit.') }}
    {% endif %}
    {{ return(loaded) }}
{% endmacro %}


{# The var may be written "ref('p', 'x')" or "{{ ref('p', 'x') }}"; dbt has already rendered the second. #}
{% macro named_relation(name) %}
    {% set value = workaudit.setting(name) %}
    {% if value is string and value.strip().startswith(('ref(', 'source(')) %}
        {{ return(render('{{ ' ~ value ~ ' }}')) }}
    {% endif %}
    {{ return(value) }}
{% endmacro %}


{% macro loaded(name, required) %}
    {% set relation = source('workaudit', name) %}
    {% if workaudit.is_running() and load_relation(relation) is none %}
        {{ return(workaudit.no_input()) }}
    {% endif %}
    {{ return(workaudit.described(relation, name, required)) }}
{% endmacro %}


{% macro no_input() %}
    {{ return({'relation': '(select * from ' ~ workaudit.one_row() ~ ' where false)', 'columns': {}}) }}
{% endmacro %}


{% macro described(relation, label, required) %}
    {% set columns = {} %}
    {% if workaudit.is_running() %}
        {% if '__dbt__cte__' in relation | string %}
            {{ workaudit.refuse(label ~ ' names an ephemeral model. Make it a view or a table.') }}
        {% endif %}
        {% for column in adapter.get_column_schema_from_query('select * from ' ~ relation ~ ' where false') %}
            {% do columns.update({column.name | lower: column}) %}
        {% endfor %}
        {% for name in required if name not in columns %}
            {{ workaudit.refuse(label ~ ' (' ~ relation ~ ') lacks the required column ' ~ name ~ '.') }}
        {% endfor %}
    {% endif %}
    {% set rows = '(select * from ' ~ relation ~ ' where false)' if workaudit.is_dry_run() else relation %}
    {{ return({'relation': rows, 'columns': columns}) }}
{% endmacro %}


{# A column of an input as one of our kinds. An absent column and empty text are both null. #}
{% macro column(input, name, kind='text') %}
    {% if name not in input.columns %}
        {{ return(workaudit.null_as(kind)) }}
    {% endif %}
    {% set values = [] %}
    {% for found in [input.columns[name]] + input.get('fallbacks', {}).get(name, []) %}
        {% do values.append(workaudit.typed(found, kind, input.get('zone', 'UTC'))) %}
    {% endfor %}
    {{ return(values[0] if values | length == 1 else 'coalesce(' ~ values | join(', ') ~ ')') }}
{% endmacro %}


{% macro typed(found, kind, zone) %}
    {% set quoted = adapter.quote(found.name) %}
    {% if kind == 'instant' %}
        {{ return(workaudit.as_instant(quoted, found.dtype, zone)) }}
    {% elif kind == 'text' or found.dtype | lower == 'string' or found.is_string() %}
        {% set text = "nullif(cast(" ~ quoted ~ " as " ~ workaudit.sql_type('text') ~ "), '')" %}
        {{ return(text if kind == 'text' else 'cast(' ~ text ~ ' as ' ~ workaudit.sql_type(kind) ~ ')') }}
    {% endif %}
    {{ return('cast(' ~ quoted ~ ' as ' ~ workaudit.sql_type(kind) ~ ')') }}
{% endmacro %}


{# The columns that every ledger has. #}
{% macro ledger_columns(input) -%}
    {{ workaudit.column(input, 'snapshot_id') }} as snapshot_id,
    coalesce({{ workaudit.column(input, 'namespace') }}, 'default') as namespace,
    {{ workaudit.column(input, 'work_id') }} as work_id,
    {{ workaudit.describing_columns(input) }},
    {{ workaudit.column(input, 'retention_seconds', 'seconds') }} as retention_seconds,
    {{ workaudit.column(input, 'runs_unseen', 'boolean') }} as runs_unseen
{%- endmacro %}
