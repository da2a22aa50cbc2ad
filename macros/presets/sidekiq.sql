{# Sidekiq's own log, as text or JSON. It has no line for an enqueue, so a job is known from its first start. #}
{% macro preset_sidekiq() %}
    {% set class, word = '[^ :]+(?:::[^ :]+)*', '(?P<msg>start|done|fail)' %}
    {{ return({
        'kind': 'events',
        'columns': {
            'work_id': ['jid'], 'event': ['msg'], 'occurred_at': ['ts'], 'task': ['class', 'job_class'], 'worker_id': ['pid'],
        },
        'values': {'started': ['start'], 'completed': ['done'], 'failed': ['fail']},
        'when': [['ignored', {'msg': ['done', 'fail'], 'elapsed': false}]],
        'lines': {
            'pattern': [
                '^(?P<ts>[^ ]+) pid=(?P<pid>\\d+) tid=\\w+ class=(?P<class>[^ ]+) jid=(?P<jid>[^ ]+) '
                ~ '(?:elapsed=(?P<elapsed>[^ ]+) )?INFO: ' ~ word ~ '$',
                '^\\{"ts":"(?P<ts>[^"]+)","pid":(?P<pid>\\d+),"tid":"\\w+","lvl":"INFO","msg":"' ~ word ~ '","ctx":\\{'
                ~ '(?:"class":"(?P<class>[^"]+)",)?.*?"jid":"(?P<jid>[^"]+)"(?:,"class":"(?P<job_class>[^"]+)")?'
                ~ '(?:.*(?P<elapsed>"elapsed":))?',
                '(?:(?P<ts>\\d{4}-\\d\\d-\\d\\dT[^ ]+) (?:[^ ]+ )*?)?pid=(?P<pid>\\d+) tid=\\w+(?: class=(?P<class>' ~ class ~ '))?'
                ~ ' jid=(?P<jid>[^ :]+)(?: class=(?P<job_class>' ~ class ~ '))?'
                ~ '(?:(?P<elapsed> elapsed=[\\d.]+)| \\w+=[^ ]*)*(?: INFO)?: ' ~ word ~ '$',
                '(?P<ts>\\d{4}-[^ ]+) (?P<pid>\\d+) TID-\\w+ (?P<class>[^ ]+) JID-(?P<jid>[^ ]+)(?: BID-[^ ]+)? INFO: '
                ~ word ~ '(?P<elapsed>: [\\d.]+ sec)?$',
            ],
            'ignore': ['(pid=\\d+ tid=|\\d+ TID-)\\w+.*: ', '^\\{"ts":"[^"]+","pid":\\d+,"tid":"\\w+","lvl":"\\w+","msg":.*\\}$'],
        },
    }) }}
{% endmacro %}
