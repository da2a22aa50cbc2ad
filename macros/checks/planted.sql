{#
    On an engine that this project's tests do not really run, each audit carries ids whose verdicts are known. They
    go through the same models as the evidence, and are checked before the audit commits, which leaves them out.
#}
{% macro is_proven() %}
    {{ return(adapter.dispatch('is_proven', 'workaudit')()) }}
{% endmacro %}


{% macro default__is_proven() %}
    {{ return(false) }}
{% endmacro %}


{% macro plants() %}
    {{ return(workaudit.is_self_check() or not workaudit.is_proven()) }}
{% endmacro %}


{% macro planted_source(name='') %}
    {{ return('workaudit planted ' ~ name) }}
{% endmacro %}


{# As workaudit.input gives it. Every value is text, so staging has to read times and numbers too. #}
{% macro planted_input(name) %}
    {% set cuts = [('ids', 'first', '2020-01-01 00:00:00', {}), ('ids', 'second', '2020-01-01 00:10:00', {})] %}
    {% set held = [] %}
    {% for work_id, first, second, _, _ in workaudit.planted_cases() %}
        {% do held.extend([('first', work_id, first), ('second', work_id, second)]) %}
    {% endfor %}
    {% for reason, flaw in workaudit.planted_flaws().items() %}
        {% do cuts.append((reason, reason, cuts[1][2], flaw)) %}
        {% do held.append((reason, reason, 'accepted queued')) %}
    {% endfor %}

    {% set rows, meanings, planted = [], workaudit.planted_words(), workaudit.planted_source %}
    {% for source, snapshot, time, flaw in cuts if name == 'snapshots' %}
        {% set row = {'source': planted(source), 'snapshot_id': planted(snapshot), 'cutoff_at': time} %}
        {% for ledger in workaudit.ledgers() %}{% do row.update({ledger ~ '_read_at': time}) %}{% endfor %}
        {% do rows.append(dict(row, **flaw)) %}
    {% endfor %}
    {% for snapshot, work_id, words in held %}
        {% for word in words.split() if meanings[word][0] == name %}
            {% do rows.append(dict(meanings[word][1], snapshot_id=planted(snapshot), namespace=planted('ids'), work_id=work_id)) %}
        {% endfor %}
    {% endfor %}

    {% set columns = {} %}
    {% for column in rows | map('list') | sum(start=[]) %}
        {% do columns.update({column: {'name': column, 'dtype': 'string'}}) %}
    {% endfor %}
    {{ return({'relation': '(' ~ workaudit.text_rows(rows, adapter.quote) ~ ')', 'columns': columns}) }}
{% endmacro %}


{# A query that gives these mappings as rows of text. #}
{% macro text_rows(rows, spell=none) -%}
    {%- set names, no_text = rows | map('list') | sum(start=[]) | unique | list, workaudit.null_as('text') -%}
    {%- for row in rows -%}
        select {% for name in names -%}
            {{ no_text if row.get(name) is none else workaudit.literal(row[name]) }} as {{ spell(name) if spell else name }}
            {{- ', ' if not loop.last }}
        {%- endfor %}
        {{ 'union all ' if not loop.last }}
    {%- endfor -%}
{%- endmacro %}


{% macro is_planted(source) %}
    {{ return(source ~ ' like ' ~ workaudit.literal(workaudit.planted_source('%'))) }}
{% endmacro %}


{% macro check_planted() %}
    {% set expected = {} %}
    {% for work_id, _, _, verdict, reason in workaudit.planted_cases() %}
        {% do expected.update({work_id: verdict ~ ' ' ~ reason}) %}
    {% endfor %}
    {% for reason in workaudit.planted_flaws() %}
        {% do expected.update({reason: 'UNVERIFIABLE ' ~ reason}) %}
    {% endfor %}
    {% set found %}
        select ids.work_id, ids.verdict, coalesce(timeline.incoherence, ids.reason)
        from (
            select source_number, place, work_id, verdict, reason from {{ workaudit.step_table('judged') }}
            union all
            select source_number, last_place, work_id, case when is_simple then 'CONSERVED' else 'UNVERIFIABLE' end, outcome
            from {{ workaudit.step_table('ids') }}
            where not is_followed
        ) as ids
        inner join {{ workaudit.step_table('timeline') }} as timeline on ids.source_number = timeline.source_number and ids.place = timeline.place
        where timeline.place = timeline.last_place and {{ workaudit.is_planted('timeline.source') }}
    {% endset %}
    {% set faults = workaudit.wrong_answers(workaudit.known_answers()) + workaudit.differences(expected, found) %}
    {{ workaudit.refuse_engine(faults) if faults }}
{% endmacro %}


{# Before any tool call is read: JSON that differs only in form must give the same fields, and the right ones. #}
{% macro check_json() %}
    {% if not workaudit.reads_json() %}
        {{ workaudit.refuse('workaudit cannot read the arguments of tool calls on ' ~ target.type
            ~ ', as it has no macros for JSON there. Remove the vars workaudit_tool_calls and workaudit_write_tools.') }}
    {% elif workaudit.is_running() %}
        {% set fields = [
            'a\x1fnumber:' ~ local_md5('500')[:24],
            'b.0.c\x1ftext:' ~ local_md5('x"y')[:24] ~ '~' ~ local_md5(' X"y')[:24],
        ] %}
        {% set rows = workaudit.text_rows([
            {'name': 'plain JSON', 'arguments': '{"a":500,"b":[{"c":" X\\"y"}]}'},
            {'name': 'reordered JSON', 'arguments': ' {"b": [{"d": null, "c": " X\\"y", "e": []}], "z": 1, "a": 500.0}'},
            {'name': 'broken JSON', 'arguments': '{"a":'},
        ]) %}
        {% set query %}
            select name, {{ workaudit.joined_fields('call_fields', ['a', 'b']) }} as fields
            from (
                select name, {{ workaudit.json_fields('arguments', '') }} as call_fields from ({{ rows }}) as planted
                where {{ workaudit.is_json_object('arguments') }}
            ) as opened
        {% endset %}
        {% set faults = workaudit.differences({}.fromkeys(['plain JSON', 'reordered JSON'], '\x1e' ~ fields | join('\x1e')), query) %}
        {{ workaudit.refuse_engine(faults) if faults }}
    {% endif %}
{% endmacro %}


{% macro wrong_answers(conditions) %}
    {% set columns, faults = [], [] %}
    {% for condition in conditions.values() %}
        {% do columns.append('case when ' ~ condition ~ ' then 1 else 0 end as answer_' ~ loop.index) %}
    {% endfor %}
    {% for name, is_right in zip(conditions, run_query('select ' ~ columns | join(', '))[0]) if not is_right %}
        {% do faults.append('the macro ' ~ name ~ ' gave a wrong answer') %}
    {% endfor %}
    {{ return(faults) }}
{% endmacro %}


{# The query gives a name, then what came out for it. Each expected name must occur once, and no other. #}
{% macro differences(expected, query) %}
    {% set found, faults = {}, [] %}
    {% for row in run_query(query) %}
        {% do found.setdefault(row[0], []).append((row | list)[1:] | join(' ')) %}
    {% endfor %}
    {% for name in (expected | list + found | list) | unique(true) if found.get(name) != [expected.get(name)] %}
        {% do faults.append('"' ~ name ~ '" should be ' ~ expected.get(name, 'absent')
            ~ ', but is ' ~ found.get(name, ['absent']) | join(' and ')) %}
    {% endfor %}
    {{ return(faults) }}
{% endmacro %}


{% macro refuse_engine(faults) %}
    {{ workaudit.refuse('workaudit gives no verdict, because ' ~ target.type ~ ' got its planted cases wrong: '
        ~ workaudit.printable(faults | join('; ')) ~ '. The fault is in the package\'s macros for this engine, '
        ~ 'or in a setting such as a case-insensitive collation. It is not in your evidence.') }}
{% endmacro %}
