{# The models for sources are off until the var names one of their kind. Each model costs time in every build. #}
{% macro has_sources() %}
    {% set stated = workaudit.setting('sources') %}
    {% for entry in (stated.values() if stated is mapping else []) if entry is mapping %}
        {% if entry | select('in', varargs or ['events', 'jobs']) | list %}
            {{ return(true) }}
        {% endif %}
    {% endfor %}
    {{ return(false) }}
{% endmacro %}


{# Beside sources, ledgers count only when asked for: what an earlier load left must not join the run. #}
{% macro has_ledgers() %}
    {% if not workaudit.has_sources() or workaudit.has_sources('evidence') %}
        {{ return(true) }}
    {% endif %}
    {{ return((['snapshots'] + workaudit.ledgers()) | select('in', workaudit.named_inputs()) | list | length > 0) }}
{% endmacro %}


{% macro named_inputs() %}
    {% set named = [] %}
    {% for name in ['snapshots'] + workaudit.ledgers() if workaudit.setting(name) is not none %}
        {% do named.append(name) %}
    {% endfor %}
    {{ return(named) }}
{% endmacro %}


{# The lengths of time that a source of each kind may state, and their defaults. #}
{% macro source_durations(kind) %}
    {% set own = {'events': {'start_within': 3600, 'clock_skew': 30}, 'jobs': {'retention': none, 'reuse_after': 86400}} %}
    {{ return(dict(own[kind], late=300, lease=3600)) }}
{% endmacro %}


{# The var workaudit_sources, checked, with every default filled in. #}
{% macro sources(kind=none) %}
    {% set stated, sources = workaudit.setting('sources'), [] %}
    {% if stated is not none and (stated is not mapping or not stated) %}
        {{ workaudit.refuse('The var workaudit_sources must map a name to each source, as in '
            ~ '{billing: {events: "source(\'app\', \'job_events\')"}}.') }}
        {{ return([]) }}
    {% endif %}
    {% for name, entry in (stated or {}).items() %}
        {% set at = 'workaudit_sources.' ~ workaudit.printable(name) %}
        {% set kinds = entry | select('in', ['events', 'jobs', 'evidence']) | list if entry is mapping else [] %}
        {% if kinds | length != 1 %}
            {% set slips = entry | reject('in', workaudit.source_keys('jobs') + workaudit.source_keys('events')) | list
                if entry is mapping else [] %}
            {{ workaudit.refuse(at ~ ' must have one of `events:` (a log) and `jobs:` (a status table).'
                ~ (workaudit.did_you_mean(slips[0], ['events', 'jobs']) if slips else '')) }}
        {% elif kinds == ['evidence'] %}
            {% if entry.evidence != 'loaded' %}
                {{ workaudit.refuse(at ~ ': write `evidence: loaded`, and fill it with `workaudit load FOLDER`.') }}
            {% endif %}
        {% elif kind in [none, kinds[0]] %}
            {% do sources.append(dict(workaudit.checked_source(at, kinds[0], entry), name=name | string, number=loop.index)) %}
        {% endif %}
    {% endfor %}
    {{ return(sources) }}
{% endmacro %}


{% macro source_keys(kind) %}
    {{ return([kind, 'columns', 'values', 'live', 'max_age', 'timezone', 'preset', 'deadline', 'must_end_as', 'loaded']
        + workaudit.source_durations(kind) | list + (['accepted', 'ended'] if kind == 'jobs' else [])) }}
{% endmacro %}


{% macro checked_source(at, kind, entry) %}
    {% do workaudit.only_keys(at, entry, workaudit.source_keys(kind)) %}
    {% set entry = workaudit.with_preset(at, kind, entry) %}
    {% if entry.get('live', false) is not boolean %}
        {{ workaudit.refuse(at ~ '.live must be true or false.') }}
    {% endif %}
    {% set zone = entry.get('timezone') or 'UTC' %}
    {% if zone not in modules.pytz.all_timezones_set %}
        {{ workaudit.refuse(at ~ '.timezone must be a name such as Europe/Berlin, not "' ~ workaudit.printable(zone) ~ '".') }}
    {% endif %}
    {% set is_loaded, max_age = entry.get('loaded', false), entry.get('max_age') %}
    {% set table = {'is_loaded': is_loaded, 'zone': zone} %}
    {% set source = {
        'at': at,
        'kind': kind,
        'is_loaded': is_loaded,
        'is_live': entry.get('live') is true,
        'table': dict(table, at=at, kind=kind, named=entry[kind], columns=entry.get('columns'), preset=entry.get('preset')),
        'words': workaudit.stated_words(at, kind, entry.get('values')),
        'max_age': -1 if max_age is false or max_age == 'off' else workaudit.duration(at ~ '.max_age', max_age),
        'accepted': none,
        'ended': [],
    } %}
    {% for name, default in workaudit.source_durations(kind).items() %}
        {% do source.update({name: workaudit.duration(at ~ '.' ~ name, default if entry.get(name) is none else entry[name])}) %}
    {% endfor %}
    {% if entry.get('accepted') is not none %}
        {% set accepted = entry.accepted if entry.accepted is mapping else {'from': entry.accepted} %}
        {% do workaudit.only_keys(at ~ '.accepted', accepted, ['from', 'columns']) %}
        {% do source.update({'accepted': dict(
            table, at=at ~ '.accepted', kind='accepted', named=accepted.get('from'), columns=accepted.get('columns')
        )}) %}
    {% endif %}
    {% for ended in ([entry.ended] if entry.get('ended') is mapping else entry.get('ended') or []) %}
        {% set stated = workaudit.only_keys(at ~ '.ended', ended, ['from', 'columns', 'outcome']) %}
        {% if stated.get('outcome') not in workaudit.terminal_policy() %}
            {{ workaudit.refuse(at ~ '.ended needs an `outcome`, one of: ' ~ workaudit.terminal_policy() | join(', ')) }}
        {% endif %}
        {% do source.ended.append(dict(
            table, at=at ~ '.ended', kind='ended', named=stated.get('from'), columns=stated.get('columns'), outcome=stated.get('outcome')
        )) %}
    {% endfor %}
    {{ return(source) }}
{% endmacro %}


{# Seconds, from a number or from text such as 90s, 5m, 1h30m or 2 days. #}
{% macro duration(at, stated) %}
    {% if stated is none or (stated is number and stated is not boolean and 0 <= stated < 1e10) %}
        {{ return(stated) }}
    {% endif %}
    {% set part = '(\\d{1,9}(?:\\.\\d+)?) ?(s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?|w|weeks?|$) ?' %}
    {% set text, seconds = stated | string | trim | lower, [] %}
    {% if text | length > 40 or not modules.re.fullmatch('(' ~ part ~ ')+', text) %}
        {{ workaudit.refuse(at ~ ' must be a length of time, such as 90s, 5m, 1h or 2d, not "' ~ workaudit.printable(stated) ~ '".') }}
    {% endif %}
    {% for count, unit in modules.re.findall(part, text) %}
        {% do seconds.append(count | float * {'m': 60, 'h': 3600, 'd': 86400, 'w': 604800}.get(unit[:1], 1)) %}
    {% endfor %}
    {{ return(seconds | sum) }}
{% endmacro %}


{# The mapping, or an empty one for none. #}
{% macro only_keys(at, stated, known) %}
    {% if stated is not mapping %}
        {{ workaudit.refuse(at ~ ' must be a mapping. Its keys can be: ' ~ known | join(', ')) if stated is not none }}
        {{ return({}) }}
    {% endif %}
    {% for key in stated if key not in known %}
        {{ workaudit.refuse(at ~ ' has no key "' ~ workaudit.printable(key) ~ '".' ~ workaudit.did_you_mean(key, known)
            ~ ' Its keys can be: ' ~ known | join(', ')) }}
    {% endfor %}
    {{ return(stated) }}
{% endmacro %}


{# The name that shares the most letters and pairs of letters with the one that was written, if that is most of them. #}
{% macro did_you_mean(written, known) %}
    {% set pieces, scored = {}, [] %}
    {% for name in [written] + known | list %}
        {% set text = name | string | lower %}
        {% do pieces.update({name: set(text | list + modules.re.findall('(?=(..))', '^' ~ text ~ '$'))}) %}
    {% endfor %}
    {% for name in known %}
        {% set shared = pieces[name].intersection(pieces[written]) | length %}
        {% do scored.append((2 * shared / (pieces[name] | length + pieces[written] | length), name)) %}
    {% endfor %}
    {% set score, name = (scored | max) if scored else (0, '') %}
    {{ return(' Did you mean ' ~ workaudit.printable(name) ~ '?' if score >= 0.55 else '') }}
{% endmacro %}
