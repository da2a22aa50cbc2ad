{# The usual spellings of each outcome, in lower case. A space or a hyphen may stand for each underscore. #}
{% macro usual_outcomes() %}
    {{ return({
        'completed': [
            'complete', 'success', 'succeeded', 'successful', 'done', 'finished', 'ok', 'processed',
        ],
        'failed': [
            'fail', 'failure', 'error', 'errored', 'exception', 'timeout', 'timed_out', 'timedout',
            'deadline_exceeded', 'out_of_memory', 'upstream_failed', 'rejected',
        ],
        'cancelled': ['canceled', 'cancel', 'revoked', 'aborted'],
        'dead_lettered': ['dead_letter', 'deadletter', 'deadlettered', 'dead', 'dlq', 'discarded'],
        'abandoned': ['lost', 'worker_lost', 'orphaned', 'node_fail', 'boot_fail'],
    }) }}
{% endmacro %}


{# In a log that has another word for a completion too, these may mark a step, or any ending. #}
{% macro vague_completions() %}
    {{ return(['done', 'finished', 'processed']) }}
{% endmacro %}


{# Each outcome with the words that mean it. A word that the policy lists by name means only itself. #}
{% macro outcome_words() %}
    {% set policy, words = workaudit.terminal_policy(), {} %}
    {% for outcome in (policy | list + ['abandoned']) | unique %}
        {% set spellings = [] %}
        {% for word in [outcome] + workaudit.usual_outcomes().get(outcome, []) %}
            {% do spellings.extend([word, word | replace('_', ' '), word | replace('_', '-')]) %}
        {% endfor %}
        {% do words.update({outcome: ([outcome] + spellings | reject('in', policy) | list) | unique(true) | list}) %}
    {% endfor %}
    {{ return(words) }}
{% endmacro %}
