{# ref(), for this package's stored models. #}
{% macro whole(relation) %}
    {{ return(adapter.dispatch('portable_name', 'workaudit')(relation)) }}
{% endmacro %}


{% macro default__portable_name(relation) %}
    {{ return(relation) }}
{% endmacro %}


{# A join hint. Spark has no statistics for a table that was just made, and would shuffle the large side. #}
{% macro small(alias) %}
    {{ return('/*+ broadcast(' ~ alias ~ ') */') }}
{% endmacro %}


{# The same hint, for the smaller side of a join, which is large only with a backlog or an outage. #}
{% macro small_if_few(alias, count_query) %}
    {{ return(adapter.dispatch('small_if_few', 'workaudit')(alias, count_query)) }}
{% endmacro %}


{% macro default__small_if_few(alias, count_query) %}
    {{ return('') }}
{% endmacro %}


{% macro as_one_hint() %}
    {{ return(varargs | join | replace(' *//*+', ',')) }}
{% endmacro %}


{# A hint. An id's rows lie in different files, so Spark gains nothing by grouping each file before the shuffle. #}
{% macro shuffled_by() %}
    {{ return('/*+ repartition(' ~ varargs | join(', ') ~ ') */') }}
{% endmacro %}


{# Postgres would copy a step's expressions into each later use of them, and work them out each time. #}
{% macro computed_once() %}
    {{ return(adapter.dispatch('computed_once', 'workaudit')()) }}
{% endmacro %}


{% macro default__computed_once() %}
    {{ return('') }}
{% endmacro %}


{# Postgres would spend longer compiling these long expressions to machine code than that saves. #}
{% macro without_compiling() %}
    {{ return(adapter.dispatch('without_compiling', 'workaudit')()) }}
{% endmacro %}


{% macro default__without_compiling() %}
    {{ return('') }}
{% endmacro %}
