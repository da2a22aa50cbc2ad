{# Every setting and its default. The var is the name with `workaudit_` in front. #}
{% macro defaults() %}
    {{ return({
        'sources': none,
        'cutoff': none,
        'backfill': none,
        'backfill_every': none,
        'snapshots': none,
        'accepted': none,
        'queued': none,
        'leased': none,
        'terminal': none,
        'acknowledgements': none,
        'terminal_policy': {
            'completed': {},
            'cancelled': {'needs_authorization': true},
            'dead_lettered': {'needs_attention': true},
            'failed': {'needs_attention': true},
        },
        'starved_after_seconds': 3600,
        'overdue_after_seconds': 3600,
        'max_age_seconds': none,
        'again_since': none,
        'labels': [],
        'deadlines': none,
        'tool_calls': none,
        'write_tools': none,
        'effects_since': none,
        'effects_strict': false,
        'self_check': false,
        'for_the_command': false,
    }) }}
{% endmacro %}


{% macro setting(name) %}
    {% if var('workaudit_self_check', false) is true %}
        {{ return(workaudit.self_check_settings().get(name, workaudit.defaults()[name])) }}
    {% endif %}
    {{ return(var('workaudit_' ~ name, workaudit.defaults()[name])) }}
{% endmacro %}


{# A misspelt limit would never fire. dbt lists the vars of the command line, but not those of dbt_project.yml. #}
{% macro refuse_unknown_vars() %}
    {% set known = workaudit.defaults() | list %}
    {% for stated in invocation_args_dict.get('vars') or {} if stated.lower().startswith('workaudit_') and stated[10:] not in known %}
        {{ workaudit.refuse('There is no var ' ~ workaudit.printable(stated) ~ '.' ~ workaudit.did_you_mean(stated[10:], known)
            ~ ' These exist, each with workaudit_ in front: ' ~ known[:-1] | join(', ')) }}
    {% endfor %}
    {{ return('') }}
{% endmacro %}


{# Snapshots from this time on are read again, and replace what was concluded from them. #}
{% macro again_since() %}
    {% set stated = workaudit.setting('again_since') %}
    {{ return(workaudit.as_instant(workaudit.literal(stated | string), 'text') if stated else workaudit.null_as('instant')) }}
{% endmacro %}


{% macro seconds_setting(name) %}
    {% set seconds = workaudit.setting(name) | float(-1) %}
    {% if not seconds >= 0 %}
        {{ workaudit.refuse('The var workaudit_' ~ name ~ ' must be a number of seconds, 0 or more.') }}
    {% endif %}
    {{ return(seconds) }}
{% endmacro %}


{# The recognised outcomes, in the spelling that staging gives them, each with its rules. #}
{% macro terminal_policy() %}
    {% set stated = workaudit.setting('terminal_policy') %}
    {% set policy = {} %}
    {% if stated is not mapping or not 0 < stated | length <= 40 %}
        {{ workaudit.refuse('The var workaudit_terminal_policy must map 1 to 40 outcomes to their rules.') }}
        {{ return({'completed': {}}) }}
    {% endif %}
    {% for name, rules in stated.items() %}
        {% set outcome = name | string | trim | lower %}
        {% set rules = {} if rules is none else rules %}
        {% if outcome in workaudit.kinds_of_row() %}
            {{ workaudit.refuse('workaudit_terminal_policy: the outcome name "' ~ outcome ~ '" is reserved.') }}
        {% elif rules is not mapping
            or rules | reject('in', ['needs_authorization', 'needs_attention']) | list
            or rules.values() | reject('boolean') | list %}
            {{ workaudit.refuse('workaudit_terminal_policy: the rules of "' ~ outcome
                ~ '" may only set needs_authorization and needs_attention, to true or false.') }}
        {% endif %}
        {% do policy.update({'cancelled' if outcome == 'canceled' else outcome: rules}) %}
    {% endfor %}
    {{ return(policy) }}
{% endmacro %}


{# Sample data is audited only here: this repository itself, on its `demo` target, with no input named. #}
{% macro is_demo() %}
    {{ return(project_name == 'workaudit' and target.name == 'demo'
        and not workaudit.named_inputs() and workaudit.setting('sources') is none) }}
{% endmacro %}


{% macro ledgers() %}
    {{ return(['accepted', 'queued', 'leased', 'terminal']) }}
{% endmacro %}


{# Null leaves the limit to each source's own rhythm, and -1 says that old evidence is meant. #}
{% macro max_age_seconds() %}
    {% set stated = workaudit.setting('max_age_seconds') %}
    {% if stated is false or stated | string | lower == 'off' or workaudit.is_demo() %}
        {{ return(-1) }}
    {% endif %}
    {{ return('null' if stated is none else workaudit.seconds_setting('max_age_seconds')) }}
{% endmacro %}


{% macro labels() %}
    {% set stated = workaudit.setting('labels') or [] %}
    {% if stated is mapping or stated is not iterable %}
        {{ workaudit.refuse('The var workaudit_labels must be a list of column names.') }}
        {{ return([]) }}
    {% endif %}
    {{ return(([stated] if stated is string else stated) | map('string') | map('lower') | unique | list) }}
{% endmacro %}


{# A run answers for the sources that its job holds or held. The command's job is its folder or config file. #}
{% macro project_job() %}
    {{ return(workaudit.literal('dbt project ' ~ project_name)) }}
{% endmacro %}
