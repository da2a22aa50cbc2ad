{#
    Slim CI builds on no data, on a sample, or on part of the project. A verdict on that would be wrong, so such a
    run judges no snapshot, and its tests pass.
#}
{% macro is_dry_run() %}
    {% if not workaudit.is_running() or flags.WHICH not in ['build', 'run'] %}
        {{ return(false) }}
    {% endif %}
    {% set first = 'model.workaudit.' ~ ('int_workaudit__calls' if 'workaudit_effects' in model.tags else 'hist_workaudit__steps') %}
    {% set is_partial = invocation_args_dict.get('defer') and first not in selected_resources %}
    {{ return(true if flags.EMPTY or invocation_args_dict.get('sample') or is_partial else false) }}
{% endmacro %}


{# Ends a query that would add to history or fail a test. #}
{% macro nothing_if_dry() %}
    {{ return('limit 0' if workaudit.is_dry_run() else '') }}
{% endmacro %}


{#
    These two reach only this package's nodes. Under --empty and --sample dbt's own would put a filter into each
    public view, which would then show no findings until the next audit.
#}
{% macro ref() %}
    {{ return(workaudit.unfiltered('ref', varargs, kwargs)) }}
{% endmacro %}


{% macro source() %}
    {{ return(workaudit.unfiltered('source', varargs, kwargs)) }}
{% endmacro %}


{% macro unfiltered(name, arguments, keywords) %}
    {% do workaudit.into_scratch_schema() if not execute %}
    {% set overrides = context.get(project_name, {}) if project_name != 'workaudit' else {} %}
    {% set relation = (overrides.get(name) or builtins[name])(*arguments, **keywords) %}
    {% if relation.limit is number or relation.event_time_filter %}
        {{ return(workaudit.portable_name(relation.replace(limit=none, event_time_filter=none))) }}
    {% endif %}
    {{ return(workaudit.portable_name(relation)) }}
{% endmacro %}
