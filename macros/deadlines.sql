{#
    By source: its deadline in seconds for each task and by default, and the outcomes that end its work.
    Logs and status tables state these in workaudit_sources, and ledgers in workaudit_deadlines.
#}
{% macro deadlines() %}
    {% set deadlines = {} %}
    {% for name in ['deadlines', 'sources'] if workaudit.setting(name) is mapping %}
        {% for source, entry in workaudit.setting(name).items() %}
            {% set at = 'workaudit_' ~ name ~ '.' ~ workaudit.printable(source) %}
            {% set stated = workaudit.only_keys(at, entry, ['deadline', 'must_end_as']) if name == 'deadlines' else entry %}
            {% if stated is mapping and (stated.get('deadline') is not none or stated.get('must_end_as')) %}
                {% do deadlines.update({source | string: workaudit.checked_deadline(at, stated)}) %}
            {% endif %}
        {% endfor %}
    {% endfor %}
    {{ return(deadlines) }}
{% endmacro %}


{% macro checked_deadline(at, stated) %}
    {% set lengths = stated.deadline if stated.get('deadline') is mapping else {'default': stated.get('deadline')} %}
    {% set seconds, outcomes = {}, stated.get('must_end_as') or [] %}
    {% for task, length in lengths.items() if length is not none %}
        {% do seconds.update({task | string: workaudit.duration(at ~ '.deadline', length)}) %}
    {% endfor %}
    {% set outcomes = [outcomes] if outcomes is string else outcomes %}
    {% for outcome in outcomes if outcome not in workaudit.terminal_policy() %}
        {{ workaudit.refuse(at ~ '.must_end_as has "' ~ workaudit.printable(outcome) ~ '", which is no outcome. They are: '
            ~ workaudit.terminal_policy() | join(', ')) }}
    {% endfor %}
    {{ return({'seconds': seconds, 'must_end_as': outcomes}) }}
{% endmacro %}


{# When an id is due. The time runs from its acceptance, or from when it could first run. #}
{% macro due_at(source, task, stated, accepted_at, available_at) -%}
    {%- set timed = workaudit.deadlines().items() | selectattr('1.seconds') | list -%}
    {%- set seconds -%}
        case {{ source }}
        {%- for name, deadline in timed %}
            when {{ workaudit.literal(name) }} then case
                {%- for one, length in deadline.seconds.items() if one != 'default' %}
                when {{ task }} = {{ workaudit.literal(one) }} then {{ length }}
                {%- endfor %}
                when true then {{ deadline.seconds.get('default', workaudit.null_as('count')) }}
            end
        {%- endfor %}
        end
    {%- endset -%}
    {{ 'coalesce(' ~ stated ~ ', ' ~ workaudit.seconds_after(workaudit.greatest(accepted_at, available_at), seconds) ~ ')' if timed else stated }}
{%- endmacro %}


{# Whether this outcome ends the work. With must_end_as, any other leaves it waiting for a retry. #}
{% macro ends_work(source, outcome) -%}
    {%- set strict = workaudit.deadlines().items() | selectattr('1.must_end_as') | list -%}
    {%- if strict -%}
        case {{ source }}
        {%- for name, deadline in strict %}
            when {{ workaudit.literal(name) }} then {{ outcome }} in ({{ workaudit.literals(deadline.must_end_as) }})
        {%- endfor %}
            else true
        end
    {%- else -%}
        true
    {%- endif -%}
{%- endmacro %}
