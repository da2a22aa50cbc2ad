{# A source's keys, over those of its preset. A word that the user places leaves the preset's meaning. #}
{% macro with_preset(at, kind, entry) %}
    {% if entry.get('preset') is none %}
        {{ return(entry) }}
    {% endif %}
    {% set shipped = {} %}
    {% for name in workaudit if name.startswith('preset_') and workaudit[name]().kind == kind %}
        {% do shipped.update({name[7:]: workaudit[name]()}) %}
    {% endfor %}
    {% if entry.preset is not string or entry.preset not in shipped %}
        {{ workaudit.refuse(at ~ '.preset: for `' ~ kind ~ ':` there is no "' ~ workaudit.printable(entry.preset)
            ~ '". These exist: ' ~ shipped | sort | join(', ')) }}
        {{ return(dict(entry, preset=none)) }}
    {% endif %}
    {% set preset, values = shipped[entry.preset], {} %}
    {% set words = workaudit.stated_words(at, kind, preset.get('values')) %}
    {% do words.update(workaudit.stated_words(at, kind, entry.get('values'))) %}
    {% for word, meaning in words.items() %}{% do values.setdefault(meaning, []).append(word) %}{% endfor %}
    {{ return(dict(dict(preset.get('settings', {}), **entry), values=values, preset=preset)) }}
{% endmacro %}


{# The table and its stated columns, with what the preset adds: those of its headings that the table has, and its rules. #}
{% macro as_its_preset_reads(table, found, stated) %}
    {% set preset, columns, present, branches = table.get('preset') or {}, {}, {}, [] %}
    {% for heading in found.columns %}{% do present.update({heading | replace('_', ''): heading}) %}{% endfor %}
    {% for name, headings in preset.get('columns', {}).items() %}
        {% for heading in headings | map('lower') | map('replace', '_', '') | select('in', present) %}
            {% do columns.setdefault(name, []).append(present[heading]) %}
        {% endfor %}
    {% endfor %}

    {% set word = 'event' if table.kind == 'events' else 'status' %}
    {% for meaning, tests in preset.get('when', []) if word not in stated %}
        {% set conditions = [] %}
        {% for heading, test in tests.items() %}
            {% set cell = workaudit.column(found, heading) %}
            {% if heading in found.columns %}
                {% do conditions.append(cell ~ (' is not null' if test is true else ' is null' if test is false
                    else ' in (' ~ workaudit.literals(test) ~ ')')) %}
            {% elif test is true %}
                {{ workaudit.refuse(table.at ~ ' lacks the column ' ~ heading ~ ', which its preset needs.') }}
            {% endif %}
        {% endfor %}
        {% if conditions | length == tests | length %}
            {% do branches.append('when ' ~ (conditions | join(' and ') or '1 = 1') ~ ' then ' ~ workaudit.literal(meaning)) %}
        {% endif %}
    {% endfor %}
    {% set added = {} %}
    {% if branches %}
        {% set otherwise = workaudit.column(found, columns.get(word, [word])[0]) %}
        {% do added.update({word: 'case ' ~ branches | join(' ') ~ ' else ' ~ otherwise ~ ' end'}) %}
    {% endif %}
    {% for name, unit in preset.get('epochs', {}).items() if name in columns %}
        {% if not modules.re.search('(?i)time|date', found.columns[columns[name][0]].dtype) %}
            {% do added.update({name: workaudit.since_1970(workaudit.column(found, columns[name][0]), unit)}) %}
        {% endif %}
    {% endfor %}
    {% if not added %}
        {{ return((found, dict(columns, **stated))) }}
    {% endif %}

    {% set rows -%}
        (select unread.*{% for name, value in added.items() %}, {{ value }} as workaudit_{{ name }}{% endfor %}
        from {{ found.relation }} as unread)
    {%- endset %}
    {% for name in added %}{% do columns.update({name: ['workaudit_' ~ name]}) %}{% endfor %}
    {% set described = workaudit.described(rows ~ ' as meant', table.at, []) %}
    {{ return(({'relation': rows, 'columns': described.columns}, dict(columns, **stated))) }}
{% endmacro %}


{# From a number of seconds or milliseconds, to the millisecond. #}
{% macro since_1970(text, unit) -%}
    {%- set count = 'cast(' ~ text ~ ' as ' ~ (workaudit.sql_type('fraction') ~ ') * 1000' if unit == 'seconds' else 'bigint)') -%}
    {%- set seconds = 'floor(' ~ count ~ ' / 1000.0)' -%}
    {%- set rest = 'cast(floor(' ~ count ~ ' - 1000 * ' ~ seconds ~ ') as integer)' -%}
    cast({{ dbt.dateadd('millisecond', rest, workaudit.seconds_after(workaudit.epoch(), seconds)) }} as {{ workaudit.sql_type('instant') }})
{%- endmacro %}
