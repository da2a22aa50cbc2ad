{# False while dbt only parses, compiles or writes docs, when the inputs need not exist. The command runs what it compiles. #}
{% macro is_running() %}
    {{ return(execute and (flags.WHICH not in ['compile', 'generate'] or workaudit.is_for_the_command())) }}
{% endmacro %}


{% macro is_for_the_command() %}
    {{ return(var('workaudit_for_the_command', false) is true) }}
{% endmacro %}


{# Fails this model alone. An error at parse time would stop the user's whole project. #}
{% macro refuse(message) %}
    {% if workaudit.is_running() %}
        {{ exceptions.raise_compiler_error(message) }}
    {% endif %}
    {{ return('') }}
{% endmacro %}


{# Users' text in dbt's output cannot move the cursor or forge a line. #}
{% macro printable(text) %}
    {{ return(modules.re.sub('[\\x00-\\x1f\\x7f-\\x9f\\u2028-\\u202e\\u2066-\\u2069]', '?', text | string)) }}
{% endmacro %}
