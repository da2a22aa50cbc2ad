{#
    The usual spellings, in lower case with underscores. The command reads this file too, so each macro only
    returns a literal. A word may also have a space, hyphen or dot for an underscore, and job_ or task_ in front.
#}
{% macro usual_columns() %}
    {% set shared = {
        'namespace': [],
        'task': ['task_name', 'job_name', 'job_type', 'task_type', 'job_class'],
        'queue': ['queue_name'],
        'attempt_id': ['attempt', 'attempt_number', 'try_number'],
        'worker_id': ['worker', 'worker_name', 'locked_by', 'hostname'],
        'lease_expires_at': ['locked_until', 'lease_until', 'leased_until'],
        'available_at': ['run_at', 'run_after', 'scheduled_at', 'scheduled_for', 'not_before', 'eta'],
        'release': [],
        'parent_id': [],
        'due_at': [],
        'authorized_by': ['cancelled_by', 'canceled_by'],
        'loaded_at': ['_fivetran_synced', '_airbyte_extracted_at', '_sdc_batched_at', '_loaded_at', 'synced_at'],
    } %}
    {% set versioned = {
        'is_deleted': ['_fivetran_deleted', 'dbt_is_deleted'],
        'deleted_at': ['_ab_cdc_deleted_at', '_sdc_deleted_at'],
        'valid_from': ['dbt_valid_from'],
        'valid_to': ['dbt_valid_to'],
    } %}
    {% set ids = ['job_id', 'task_id', 'message_id', 'job_uuid', 'task_uuid', 'jid'] %}
    {% set accepted_at = ['created_at', 'inserted_at', 'submitted_at', 'created', 'submit', 'submit_time'] %}
    {{ return({
        'events': dict(
            shared,
            work_id=ids,
            event=['event_type', 'event_name', 'type', 'status', 'state', 'action'],
            occurred_at=['timestamp', 'ts', 'time', 'at', 'event_time', 'event_at', 'happened_at', 'logged_at', 'created_at'],
        ),
        'jobs': dict(
            shared,
            work_id=ids + ['id', 'uuid'],
            status=['state', 'job_status', 'job_state'],
            accepted_at=accepted_at + ['enqueued_at', 'queued_at'],
            updated_at=['modified_at', 'last_updated_at', 'updated'],
            heartbeat_at=['last_heartbeat_at', 'last_heartbeat'],
            started_at=['start', 'start_time', 'start_date', 'attempted_at', 'locked_at'],
            ended_at=['end', 'end_time', 'end_date', 'finished_at', 'completed_at', 'finalized_at'],
            **versioned
        ),
        'accepted': dict(
            work_id=ids + ['id', 'uuid'],
            accepted_at=accepted_at,
            namespace=[],
            due_at=[],
            task=shared.task,
            queue=shared.queue,
            loaded_at=shared.loaded_at,
            **versioned
        ),
        'ended': dict(
            work_id=ids + ['id', 'uuid'],
            ended_at=['finished_at', 'completed_at', 'created_at'],
            namespace=[],
            authorized_by=shared.authorized_by,
            **versioned
        ),
    }) }}
{% endmacro %}


{% macro required_columns() %}
    {{ return({
        'events': ['work_id', 'event', 'occurred_at'],
        'jobs': ['work_id', 'status', 'accepted_at'],
        'accepted': ['work_id', 'accepted_at'],
        'ended': ['work_id', 'ended_at'],
    }) }}
{% endmacro %}


{# What an event or a status can mean, apart from the outcomes in outcomes.sql. #}
{% macro usual_words() %}
    {% set running = ['running', 'processing', 'in_progress', 'executing', 'active', 'doing', 'claimed', 'picked', 'working'] %}
    {% set paused = ['input_required', 'auth_required'] %}
    {{ return({
        'events': {
            'accepted': ['created', 'submitted', 'requested'],
            'enqueued': ['enqueue', 'queued', 'published', 'scheduled', 'pending', 'deferred'],
            'started': ['start', 'leased', 'dequeued'] + running,
            'heartbeat': ['lease_extended', 'lease_renewed', 'progress'],
            'retried': ['retry', 'retrying', 'requeued', 'rescheduled', 'up_for_retry', 'deferred_for_retry'],
            'stalled': [],
            'reopened': ['redriven'],
            'paused': paused,
            'unanswered': [],
            'absent': [],
            'events_dropped': [],
            'ignored': [
                'store_trimmed', 'consumers_counted', 'consumer_unrecorded', 'consumers_recorded', 'queue_emptied', 'queue_filled',
            ],
        },
        'jobs': {
            'queued': [
                'enqueued', 'pending', 'waiting', 'scheduled', 'new', 'created', 'submitted', 'accepted', 'ready',
                'available', 'todo', 'delayed', 'deferred', 'retry', 'retrying', 'retryable', 'requeued',
                'up_for_retry', 'up_for_reschedule',
            ],
            'paused': paused,
            'leased': ['started', 'locked'] + running,
            'ignored': [],
        },
    }) }}
{% endmacro %}
