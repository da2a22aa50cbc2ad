{% macro postgres__matches(text, pattern) -%}
    {{ text }} ~ '{{ pattern }}'
{%- endmacro %}


{% macro postgres__without_matches(text, pattern) -%}
    regexp_replace({{ text }}, '{{ pattern }}', '', 'g')
{%- endmacro %}


{% macro postgres__seconds_between(earlier, later) -%}
    (extract(epoch from {{ later }}) - extract(epoch from {{ earlier }}))
{%- endmacro %}


{% macro postgres__computed_once() %}
    {{ return('offset 0') }}
{% endmacro %}


{% macro postgres__without_compiling() %}
    {{ return('set local jit = off;') }}
{% endmacro %}


{% macro postgres__json_of(pairs) -%}
    cast(json_build_object({{ pairs }}) as text)
{%- endmacro %}


{% macro postgres__create_table(relation, query) %}
    {% set index = 'create index if not exists ' ~ adapter.quote(relation.identifier ~ '_revisions') ~ ' on ' ~ relation ~ ' (revision)' %}
    {% set is_indexed = relation.identifier.endswith(('__endings', '__owed', '__rows', '__events')) %}
    {{ return(workaudit.default__create_table(relation, query) + ([index] if is_indexed else [])) }}
{% endmacro %}


{# Held until the model commits, so that an audit which begins waits for the step that another has under way. #}
{% macro postgres__lock_history() %}
    {% set schema = workaudit.literal(workaudit.history_place('steps').schema) %}
    {{ return(["select pg_advisory_xact_lock(hashtext('workaudit step'), hashtext(" ~ schema ~ '))'] if workaudit.is_proven() else []) }}
{% endmacro %}


{# dbt listed the tables as it started. An audit that this one overtakes may have made more since. #}
{% macro postgres__note_other_audits() %}
    {% for relation in list_relations_without_caching(this) if 'workaudit' in relation.name and not adapter.get_relation(this.database, this.schema, relation.name) %}
        {% do adapter.cache_added(api.Relation.create(this.database, this.schema, relation.name, relation.type)) %}
    {% endfor %}
{% endmacro %}


{# What this audit appended has no statistics yet. Postgres would join millions of rows in a loop, or sort them all. #}
{% macro postgres__settings_for_steps() %}
    {{ return(['set local enable_nestloop = off', 'set local enable_mergejoin = off', 'set local jit = off']) }}
{% endmacro %}


{% macro postgres__after_building(relation) %}
    {{ return(['analyze ' ~ relation] if relation.identifier.startswith('int_') else []) }}
{% endmacro %}


{# Adapters for other engines inherit this file. #}
{% macro postgres__is_proven() %}
    {{ return(target.type == 'postgres') }}
{% endmacro %}


{% macro postgres__json_text(json, key) -%}
    (cast({{ json }} as json) ->> {{ workaudit.literal(key) }})
{%- endmacro %}
