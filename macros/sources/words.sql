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


{# What an event or a status means. A word that has no meaning is left as it is. #}
{% macro meaning_of(source, text) -%}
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
        {#- Our own words are spared the string functions. #}
        {%- for meaning, words in spellings.items() if meaning in words %}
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


{# Digests of what a verdict depends on. When `completions` changes, completed work is judged again from its rows. #}
{% macro rules_digest(source=none) %}
    {% set stated = [source.words, source.is_live, source.accepted is not none] if source else [] %}
    {% for name in (workaudit.source_durations(source.kind) if source else []) %}{% do stated.append(source[name]) %}{% endfor %}
    {% set deadlines = workaudit.deadlines().get(source.name) if source else workaudit.deadlines() %}
    {{ return(local_md5(tojson([stated, workaudit.terminal_policy(), deadlines], sort_keys=true))) }}
{% endmacro %}


{% macro completions_digest(source=none) %}
    {% set final, stated = workaudit.outcomes('final'), [] %}
    {% set usual = workaudit.outcome_words().items() | selectattr(0, 'in', final) | map(attribute=1) | sum(start=[]) %}
    {% for word, meaning in (source.words if source else {}).items() if meaning in final or word in usual %}
        {% do stated.append(word ~ ' ' ~ (meaning in final)) %}
    {% endfor %}
    {{ return(local_md5(tojson([final | sort, stated | sort]))) }}
{% endmacro %}


{# The outcomes of the policy that have these rules. After a `final` one, work may not run again. #}
{% macro outcomes(rule) %}
    {% set names = [] %}
    {% for name, rules in workaudit.terminal_policy().items() %}
        {% set is_final = not rules.needs_attention and not rules.needs_authorization %}
        {% do names.append(name) if (is_final if rule == 'final' else rule == 'accepted' or rules.get(rule)) else none %}
    {% endfor %}
    {{ return(names) }}
{% endmacro %}


{% macro outcomes_that_are(rule) %}
    {{ return(workaudit.literals(workaudit.outcomes(rule) or [''])) }}
{% endmacro %}
