{# Each word of a source's `values`, with its meaning. The empty word stands for null. #}
{% macro stated_words(at, kind, values) %}
    {% set meanings = workaudit.usual_words()[kind] | list + workaudit.outcome_words() | list %}
    {% set words = {} %}
    {% for meaning, listed in workaudit.only_keys(at ~ '.values', values, meanings).items() %}
        {% for stated in (listed if listed is sequence and listed is not string else [listed]) %}
            {% set word = '' if stated is none else modules.re.sub('[ .-]', '_', stated | string | trim | lower) %}
            {% if words.setdefault(word, meaning) != meaning %}
                {{ workaudit.refuse(at ~ '.values lists "' ~ workaudit.printable(stated) ~ '" under both '
                    ~ words[word] ~ ' and ' ~ meaning ~ '.') }}
            {% endif %}
        {% endfor %}
    {% endfor %}
    {{ return(words) }}
{% endmacro %}


{% macro plain_word(text) -%}
    translate(lower(trim({{ text }})), ' .-', '___')
{%- endmacro %}


{% macro word_prefixes() %}
    {{ return(['', 'job_', 'task_']) }}
{% endmacro %}


{# Its vague words for a completion, other than those that `values` place. #}
{% macro vague_words(source) %}
    {% set words = [] %}
    {% for prefix in workaudit.word_prefixes() %}
        {% for word in workaudit.vague_completions() %}{% do words.append(prefix ~ word) %}{% endfor %}
    {% endfor %}
    {{ return(words | reject('in', source.words) | list) }}
{% endmacro %}


{# By source number: its vague and its most frequent words, with their meanings. #}
{% macro common_words(words) %}
    {% set common = {} %}
    {% set query %}
        select source_number, word, event
        from (select *, row_number() over (partition by source_number order by row_count desc, word) as place from {{ words }}) as ranked
        where place <= 16 or is_vague
        order by source_number, place
    {% endset %}
    {% for number, word, event in (run_query(query) if workaudit.has_warehouse() else []) %}
        {% if word is string and event is string and modules.re.fullmatch('[A-Za-z][A-Za-z0-9_ .:-]{0,60}', word) %}
            {% do common.setdefault(number | int, {}).update({word: event}) %}
        {% endif %}
    {% endfor %}
    {{ return(common) }}
{% endmacro %}


{#
    What an event or a status means. A word that has no meaning is left as it is.
    The `common` words, or else our own, are spared the string functions.
#}
{% macro meaning_of(source, text, common=none) -%}
    {%- set usual = dict(workaudit.usual_words()[source.kind], **workaudit.outcome_words()) -%}
    {%- set word = workaudit.plain_word(text) -%}
    {%- set meanings = dict(source.words) -%}
    {%- for meaning in usual %}{% do meanings.setdefault(modules.re.sub('[ .-]', '_', meaning), meaning) %}{% endfor -%}
    {%- for prefix in workaudit.word_prefixes() -%}
        {%- for meaning, spellings in usual.items() -%}
            {%- for spelling in [meaning] + spellings -%}
                {%- do meanings.setdefault(prefix ~ modules.re.sub('[ .-]', '_', spelling), meaning) -%}
            {%- endfor -%}
        {%- endfor -%}
    {%- endfor -%}
    {%- set spellings = {} -%}
    {%- for spelling, meaning in meanings.items() %}{% do spellings.setdefault(meaning, []).append(spelling) %}{% endfor -%}
    case
        {%- for word, meaning in (common or {}).items() %}
        when {{ text }} = {{ workaudit.literal(word) }} then {{ workaudit.literal(meaning) }}
        {%- endfor %}
        {%- for meaning, words in spellings.items() if meaning in words and common is none %}
        when {{ text }} = {{ workaudit.literal(meaning) }} then {{ workaudit.literal(meaning) }}
        {%- endfor %}
        {#- DuckDB would turn a long `in` list into a join, and work the word out for every row. #}
        {%- for meaning, words in spellings.items() %}
        when {{ workaudit.place_of("' ' || coalesce(" ~ word ~ ", '') || ' '", workaudit.literal(' ' ~ words | join(' ') ~ ' ')) }} > 0
            then {{ workaudit.literal(meaning) }}
        {%- endfor %}
        when lower({{ text }}) like 'cancel%ed by _%' then 'cancelled'
        else nullif(lower(trim({{ text }})), '')
    end
{%- endmacro %}


{# The outcomes of the policy that have these rules. After a `final` one, work may not run again. #}
{% macro outcomes_that_are(rule) %}
    {% set names = [] %}
    {% for name, rules in workaudit.terminal_policy().items() %}
        {% set is_final = not rules.needs_attention and not rules.needs_authorization %}
        {% do names.append(name) if (is_final if rule == 'final' else rule == 'accepted' or rules.get(rule)) else none %}
    {% endfor %}
    {{ return(workaudit.literals(names or [''])) }}
{% endmacro %}
