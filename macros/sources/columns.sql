{# A source's table as an input whose columns have our names, for workaudit.column. Of several, the first with a value counts. #}
{% macro mapped(table) %}
    {% set usual = workaudit.usual_columns()[table.kind] %}
    {% set stated = workaudit.only_keys(table.at ~ '.columns', table.columns, usual | list + workaudit.labels()) %}
    {% set found = workaudit.described(workaudit.source_relation(table), table.at, []) %}
    {% if not workaudit.is_running() %}
        {{ return(dict(found, id_parts=[], fallbacks={})) }}
    {% endif %}

    {% set found, stated = workaudit.as_its_preset_reads(table, found, stated) %}
    {% set columns, fallbacks, id_parts = {}, {}, [] %}
    {% for name in (usual | list + workaudit.labels()) | unique %}
        {% set headings = workaudit.headings_for(table, name, stated, found.columns) %}
        {% if name == 'work_id' %}
            {% for heading in headings %}{% do id_parts.append(workaudit.column(found, heading)) %}{% endfor %}
        {% elif headings %}
            {% do columns.update({name: found.columns[headings[0]]}) %}
            {% for heading in headings[1:] %}{% do fallbacks.setdefault(name, []).append(found.columns[heading]) %}{% endfor %}
        {% endif %}
    {% endfor %}
    {{ return({'relation': found.relation, 'columns': columns, 'fallbacks': fallbacks, 'id_parts': id_parts,
        'zone': table.zone}) }}
{% endmacro %}


{% macro source_relation(table) %}
    {% if table.is_loaded %}
        {% set beside = source('workaudit', 'sources') %}
        {{ return(beside.replace_path(identifier=table.named)) }}
    {% endif %}
    {% set call = modules.re.fullmatch('(?:\\{\\{)?\\s*((?:ref|source)\\(.*\\))\\s*(?:\\}\\})?', table.named | string | trim) %}
    {% if not call %}
        {{ workaudit.refuse(table.at ~ ' must name its table as "source(\'app\', \'jobs\')" or "ref(\'my_project\', \'jobs\')", not "'
            ~ workaudit.printable(table.named) ~ '".') }}
        {{ return(workaudit.no_input().relation) }}
    {% endif %}
    {{ return(render('{{ ' ~ call.group(1) ~ ' }}')) }}
{% endmacro %}


{# What the mapping says; else our own name; else the one usual spelling that the table has. #}
{% macro headings_for(table, name, stated, present) %}
    {% set listed = ' The table has: ' ~ workaudit.printable(present | join(', ')) %}
    {% set headings, taken = [], [] %}
    {% for ours, theirs in stated.items() if theirs is not none %}
        {% for heading in (theirs if theirs is sequence and theirs is not string else [theirs]) %}
            {% do (headings if ours == name else taken).append(heading | string | lower) %}
        {% endfor %}
    {% endfor %}
    {% for heading in headings if heading not in present %}
        {{ workaudit.refuse(table.at ~ '.columns.' ~ name ~ ': there is no column "' ~ workaudit.printable(heading) ~ '".'
            ~ workaudit.did_you_mean(heading, present) ~ listed) }}
    {% endfor %}

    {% set usual = [] if table.is_loaded else workaudit.usual_columns()[table.kind].get(name, []) %}
    {% for spellings in [[name], usual] if name not in stated %}
        {% set bare = spellings | map('replace', '_', '') | list %}
        {% do headings.extend(workaudit.spelt_like(bare, present | reject('in', taken))) if not headings else none %}
        {% if headings | length > 1 %}
            {{ workaudit.refuse(table.at ~ ': ' ~ name ~ ' could be ' ~ workaudit.printable(headings | join(' or '))
                ~ '. Say which, as in `columns: {' ~ name ~ ': ' ~ workaudit.printable(headings[0]) ~ '}`.') }}
        {% endif %}
    {% endfor %}
    {% if not headings and name in workaudit.required_columns()[table.kind] %}
        {{ workaudit.refuse(table.at ~ ' has no column for ' ~ name ~ '. Name it, as in `columns: {' ~ name ~ ': COLUMN}`.' ~ listed) }}
    {% endif %}
    {{ return(headings) }}
{% endmacro %}


{% macro spelt_like(bare_spellings, headings) %}
    {% set alike = [] %}
    {% for heading in headings if modules.re.sub('[ _-]', '', heading) in bare_spellings %}
        {% do alike.append(heading) %}
    {% endfor %}
    {{ return(alike) }}
{% endmacro %}


{# Empty where the row has no id. The parts of a composite one are joined by "/". #}
{% macro work_id_of(input) %}
    {% set parts = [] %}
    {% for part in input.id_parts or [workaudit.null_as('text')] %}
        {% do parts.append('coalesce(' ~ part ~ ", '')") %}
    {% endfor %}
    {% if parts | length == 1 %}
        {{ return(parts[0]) }}
    {% endif %}
    {{ return("case when coalesce(" ~ input.id_parts | join(', ') ~ ") is null then '' else " ~ parts | join(" || '/' || ") ~ ' end') }}
{% endmacro %}


{% macro identifying_columns(source, input) -%}
    {{ source.number }} as source_number,
    coalesce({{ workaudit.column(input, 'namespace') }}, 'default') as namespace,
    {{ workaudit.work_id_of(input) }} as work_id,
    {{ workaudit.describing_columns(input) }}
{%- endmacro %}


{# What connectors and dbt snapshots add to a table. #}
{% macro version_columns(input) -%}
    coalesce({{ workaudit.column(input, 'is_deleted', 'boolean') }}, false)
    or {{ workaudit.column(input, 'deleted_at') }} is not null as is_deleted
    {%- for name in ['loaded_at', 'valid_from', 'valid_to'] %},
    {{ workaudit.column(input, name, 'instant') }} as {{ name }}
    {%- endfor %}
{%- endmacro %}


{# Where no column says who authorized a cancellation, the source itself does. #}
{% macro authorizer(source, input) -%}
    {%- if 'authorized_by' in input.columns -%}
        nullif(trim({{ workaudit.column(input, 'authorized_by') }}), '')
    {%- else -%}
        cast({{ workaudit.literal(source.name) }} as {{ workaudit.sql_type('text') }})
    {%- endif -%}
{%- endmacro %}
