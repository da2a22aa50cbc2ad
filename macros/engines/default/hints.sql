{# How a view names a relation. #}
{% macro portable_name(relation) %}
    {{ return(adapter.dispatch('portable_name', 'workaudit')(relation)) }}
{% endmacro %}


{% macro default__portable_name(relation) %}
    {{ return(relation) }}
{% endmacro %}


{# A join hint. Spark has no statistics for a table that was just made, and would shuffle the large side. #}
{% macro small(alias) %}
    {{ return('/*+ broadcast(' ~ alias ~ ') */') }}
{% endmacro %}


{# A join hint for the smaller side, where it may be too large to broadcast. Spark would sort both. #}
{% macro smaller(alias) %}
    {{ return('/*+ shuffle_hash(' ~ alias ~ ') */') }}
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
