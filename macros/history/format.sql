{#
    History is append-only. Each judging of a snapshot is a revision, and what it stores carries that number.
    Only the rows of a revision that hist_workaudit__snapshots holds count, and that row is inserted last. It is the
    commit: an audit that dies before it changes nothing, even on an engine without transactions.

    Users keep these tables across releases. A change here needs a new version and a step in migrate.sql.
#}
{% macro history_format_version() %}
    {{ return(3) }}
{% endmacro %}


{# An audit's revisions are its id and the numbers that follow. #}
{% macro revisions_per_audit() %}
    {{ return(1000000) }}
{% endmacro %}


{% macro history_tables() %}
    {% set key = {'revision': 'count', 'namespace': 'text', 'work_id': 'text'} %}
    {% set counts = dict({}.fromkeys(workaudit.stored_counts(), 'count'), oldest_open_at='instant', listed_since='instant') %}
    {{ return({
        'steps': {'audit_id': 'count', 'step': 'text'},
        'reads': {
            'audit_id': 'count', 'revision': 'count', 'source': 'text', 'snapshot_id': 'text', 'cutoff_at': 'instant',
            'is_newest': 'boolean', 'first_new_row_at': 'instant'},
        'endings': dict(key,
            replaces='boolean', outcome='text', attention='text', accepted_at='instant', ended_at='instant',
            heard_at='instant', reopened_at='instant', due_at='instant', attempt_id='text', worker_id='text',
            task='text', labels='text', is_counted='boolean'),
        'owed': dict(key, replaces='boolean', has_rows='boolean', **workaudit.state_columns()),
        'rows': dict(key,
            ledger='text', counted_as='text', attempt_id='text', happened_at='instant', available_at='instant',
            worker_id='text', lease_expires_at='instant', outcome='text', authorized_by='text', reopened_at='instant'),
        'events': dict(key,
            word='text', event='text', occurred_at='instant', attempt_id='text', worker_id='text', release='text',
            lease_expires_at='instant', available_at='instant', due_at='instant', authorized_by='text',
            task='text', queue='text', parent_id='text', labels='text'),
        'namespaces': dict(revision='count', namespace='text', **counts),
        'snapshots': dict(workaudit.snapshot_columns(), **dict(counts,
            format_version='count', verdict='text', reason='text', pruned='text', holds_rows='boolean')),
        'days': {
            'source': 'text', 'namespace': 'text', 'task': 'text', 'labels': 'text', 'last_accepted_at': 'instant',
            'accepted': 'count', 'ended': 'count', 'timed': 'count', 'seconds_to_end': 'count',
            'max_seconds_to_end': 'count', 'due': 'count', 'on_time': 'count'},
        'problems': {'job': 'text', 'noted_at': 'instant', 'reason': 'text', 'detail': 'text'},
    }) }}
{% endmacro %}


{% macro history_columns(name) %}
    {{ return(workaudit.history_tables()[name]) }}
{% endmacro %}


{# All that one audit leaves to the next of an id that is open or wrong. history.yml says what each column means. #}
{% macro state_columns() %}
    {{ return({
        'is_owed': 'boolean', 'verdict': 'text', 'reason': 'text', 'bucket': 'text', 'attention': 'text', 'detail': 'text',

        'task': 'text', 'queue': 'text', 'parent_id': 'text', 'labels': 'text', 'retention_seconds': 'seconds',
        'runs_unseen': 'boolean', 'accepted_at': 'instant', 'is_promised': 'boolean', 'is_listed': 'boolean',
        'first_available_at': 'instant', 'stated_due_at': 'instant', 'due_at': 'instant',

        'last_seen_as': 'text', 'last_seen_at': 'instant', 'seen_since': 'instant', 'since': 'instant',
        'available_at': 'instant', 'attempt_id': 'text', 'worker_id': 'text', 'release': 'text', 'rows_seen': 'text',
        'silent_since': 'instant', 'was_listed_while_silent': 'boolean', 'is_proven_lost': 'boolean', 'tried_at': 'instant',

        'outcome': 'text', 'ended_at': 'instant', 'ending_shown_at': 'instant', 'ended_attempt_id': 'text',
        'ended_worker_id': 'text', 'ended_under_lease': 'boolean', 'reopened_at': 'instant', 'standing_reason': 'text',

        'had_incident': 'boolean', 'opened_at': 'instant', 'confirmed_at': 'instant', 'resolution': 'text',
        'is_acknowledged': 'boolean', 'acknowledged_by': 'text', 'acknowledged_why': 'text', 'acknowledged_until': 'instant',
        'resolved_by': 'text', 'resolved_why': 'text', 'resolved_at': 'instant', 'resolved_through': 'instant',
    }) }}
{% endmacro %}


{# What is known of a snapshot before its ids are judged. #}
{% macro snapshot_columns() %}
    {{ return({
        'audit_id': 'count', 'revision': 'count', 'read_audit_id': 'count', 'read_revision': 'count',
        'is_correction': 'boolean', 'withdraws_from': 'instant', 'must_be_read_again': 'boolean',
        'source': 'text', 'snapshot_id': 'text', 'cutoff_at': 'instant', 'job': 'text', 'max_age_seconds': 'seconds',
        'watermark': 'text', 'note': 'text', 'blind_reason': 'text', 'blind_spot': 'text', 'generation': 'text',
        'is_coherent': 'boolean', 'is_ahead': 'boolean', 'detail': 'text', 'skew_seconds': 'seconds',
        'max_skew_seconds': 'seconds', 'terminal_complete_since': 'instant', 'runs_unseen': 'boolean',
        'reuse_after_seconds': 'seconds', 'accepted_rows': 'count', 'queued_rows': 'count', 'leased_rows': 'count',
        'terminal_rows': 'count', 'rows_without_work_id': 'count', 'rows_of_unknown_snapshot': 'count',
        'rows_after_cutoff': 'count', 'rules': 'text', 'reading': 'text', 'completions': 'text',
        'is_log': 'boolean', 'bookmark': 'text', 'row_count': 'count', 'first_row_at': 'instant', 'newest_row_at': 'instant',
        'has_acceptances': 'boolean', 'has_queue_entries': 'boolean', 'completion_word': 'text',
    }) }}
{% endmacro %}


{# The counts of ids that the public tables show for a snapshot and for a namespace. #}
{% macro id_counts() %}
    {% set names = [] %}
    {% for name in ['queued', 'leased', 'terminal', 'attention'] + workaudit.finding_verdicts() %}
        {% do names.append(name | lower ~ '_count') %}
    {% endfor %}
    {{ return(names) }}
{% endmacro %}


{% macro stored_counts() %}
    {{ return(workaudit.id_counts() + ['open_count', 'failing_count', 'pending_count', 'acknowledged_count', 'left_out_count']) }}
{% endmacro %}


{# A select list with these columns in their order: what `stated` gives, else the alias's own, else null. #}
{% macro select_list(columns, stated={}, alias=none) -%}
    {%- for name, kind in columns.items() %}
    {% if name in stated %}{{ stated[name] }} as {{ name }}
    {%- elif alias %}{{ alias }}.{{ name }}
    {%- else %}{{ workaudit.null_as(kind) }} as {{ name }}
    {%- endif %}{{ ',' if not loop.last }}
    {%- endfor %}
{%- endmacro %}
