{#
    Makes the history tables, or brings them to today's format. It can be killed at any point, and run again: the old
    tables are first copied aside, and the migration is under way for as long as the copy of the snapshots is there.
#}
{% macro migrate_history() %}
    {% set snapshots = workaudit.history_relation('snapshots') %}
    {% set version = run_query('select max(format_version) from ' ~ snapshots)[0][0] if snapshots else none %}
    {% if version and version > workaudit.history_format_version() %}
        {{ workaudit.refuse('This history has format ' ~ version ~ ', from a later workaudit. Upgrade.') }}
    {% endif %}
    {% set replaced = ['snapshots', 'endings', 'rows', 'namespaces', 'days'] %}
    {% if workaudit.old_table('snapshots') or (version != workaudit.history_format_version() and workaudit.is_old_shape(snapshots)) %}
        {% for name in replaced + ['owed', 'events', 'reads', 'steps'] %}
            {% do workaudit.put_aside(name, is_kept=name in replaced) %}
        {% endfor %}
    {% endif %}

    {% for name in workaudit.history_tables() if workaudit.history_relation(name) is none %}
        {% do workaudit.create_table(workaudit.history_place(name), workaudit.no_history(name)) %}
    {% endfor %}

    {% if workaudit.old_table('snapshots') %}
        {% set version = run_query('select max(format_version) from ' ~ workaudit.old_table('snapshots'))[0][0] %}
        {% do workaudit.convert_history(workaudit.format_1() if version == 1 else workaudit.format_2()) if version %}
        {% for name in replaced %}
            {% do workaudit.drop_beside_history('hist_workaudit__' ~ name ~ '_before_format_3') %}
        {% endfor %}
        {% for name in ['findings', 'sightings', 'tails', 'digests'] %}
            {% do workaudit.drop_beside_history('hist_workaudit__' ~ name) %}
        {% endfor %}
        {% for name in [
            'carried', 'changed_events', 'disjoint_union', 'ended_before', 'followed_events', 'ids', 'log_digests', 'log_ids',
            'log_rows', 'remembered', 'sources', 'tallies', 'touched', 'troubled',
        ] %}
            {% do workaudit.drop_beside_history('int_workaudit__' ~ name) %}
        {% endfor %}
    {% endif %}
{% endmacro %}


{# For `dbt run-operation`, which commits nothing by itself. #}
{% macro upgrade_history() %}
    {% do workaudit.migrate_history() %}
    {% do workaudit.commit() %}
{% endmacro %}


{% macro is_old_shape(relation) %}
    {% set columns = adapter.get_columns_in_relation(relation) | map(attribute='name') | map('lower') | list if relation else [] %}
    {{ return('audit_id' in columns and 'revision' not in columns) }}
{% endmacro %}


{# An old table is copied. One in today's format is what a killed migration left. #}
{% macro put_aside(name, is_kept) %}
    {% set relation, aside = workaudit.history_relation(name), 'hist_workaudit__' ~ name ~ '_before_format_3' %}
    {% if is_kept and workaudit.is_old_shape(relation) %}
        {% do workaudit.drop_beside_history(aside) %}
        {% do workaudit.create_table(workaudit.beside_history(aside), 'select * from ' ~ relation) %}
    {% endif %}
    {% do adapter.drop_relation(relation) if relation %}
{% endmacro %}


{% macro beside_history(identifier) %}
    {{ return(workaudit.history_place('snapshots').incorporate(path={'identifier': identifier})) }}
{% endmacro %}


{% macro drop_beside_history(identifier) %}
    {% set relation = load_cached_relation(workaudit.beside_history(identifier)) %}
    {% do adapter.drop_relation(relation) if relation %}
{% endmacro %}


{% macro old_table(name) %}
    {% set was_put_aside = name in workaudit.history_tables() %}
    {{ return(load_cached_relation(workaudit.beside_history('hist_workaudit__' ~ name ~ ('_before_format_3' if was_put_aside else '')))) }}
{% endmacro %}


{#
    `old` has the CTEs that read a released format: `snapshots`, numbered, and `changes` to each id.
    It also has a query for each table that is converted in a way of its own.
#}
{% macro convert_history(old) %}
    {% set of_id = 'over (partition by source, namespace, work_id' %}
    {% set is_silent = "reason in ('no_claim', 'only_rows_after_cutoff', 'outcome_may_be_pruned', 'may_be_running', 'vanished', 'left_the_evidence')" %}
    {% set was_listed = "reason in ('no_claim', 'only_rows_after_cutoff', 'outcome_may_be_pruned', 'may_be_running')" %}
    {% set had_ended = "reason in (" ~ workaudit.literals(workaudit.sightings_with_an_outcome()) ~ ")" %}
    {% set last_seen_as %}
        case
            when reason = 'never_accepted' then 'queued'
            when detail = 'an earlier snapshot showed it finished' then case when reason like 'leased%' then 'leased' else 'queued' end
            when not {{ is_silent }} then reason
            else bucket
        end
    {% endset %}
    {% set copied = [
        'revision', 'namespace', 'work_id', 'detail', 'task', 'queue', 'labels', 'retention_seconds', 'runs_unseen', 'accepted_at',
        'opened_at', 'confirmed_at', 'resolution', 'is_acknowledged', 'acknowledged_by', 'acknowledged_why', 'acknowledged_until',
        'resolved_by', 'resolved_why', 'resolved_at', 'resolved_through',
    ] %}
    {% set owed %}
        select {{ workaudit.select_list(workaudit.history_columns('owed'), dict(
            zip(copied, copied),
            replaces='row_number() ' ~ of_id ~ ' order by revision) > 1',
            is_owed='bucket is not null or (verdict is not null and coalesce(resolved_through >= last_cutoff_at, true))',
            verdict="coalesce(verdict, case when bucket is not null then 'CONSERVED' end)",
            reason="coalesce(reason, case bucket when 'queued' then 'in_queue' when 'leased' then 'valid_lease' end)",
            bucket='bucket',
            has_rows='verdict is not null',
            is_promised='is_promised',
            is_listed='coalesce(' ~ was_listed ~ ' and detail is null, false)',
            last_seen_as=last_seen_as,
            seen_since='case when verdict is not null then opened_at end',
            rows_seen="case when verdict is not null then 'migrated' end",
            silent_since='case when ' ~ is_silent ~ ' then opened_at end',
            was_listed_while_silent='coalesce(' ~ was_listed ~ ', false)',
            is_proven_lost="coalesce(reason in ('no_claim', 'only_rows_after_cutoff', 'vanished') and confirmed_at is not null, false)",
            outcome='case when ' ~ had_ended ~ " then coalesce(outcome, 'completed') end",
            ending_shown_at='case when ' ~ had_ended ~ ' then cutoff_at end',
            ended_under_lease='case when ' ~ had_ended ~ " then reason like '%leased%' end",
            standing_reason="case when reason in ('finished_twice', 'two_outcomes', 'leased_and_terminal') and confirmed_at is not null then reason end",
            had_incident='count(opened_at) ' ~ of_id ~ ') > 0',
        )) }}
        from changes
    {% endset %}

    {% set counts = workaudit.stored_counts() | reject('in', ['missed_deadline_count', 'left_out_count']) | list %}
    {% set as_they_were = counts + old.snapshot_columns + [
        'revision', 'source', 'snapshot_id', 'cutoff_at', 'job', 'watermark', 'note', 'detail', 'verdict', 'reason', 'pruned',
        'is_coherent', 'is_ahead', 'must_be_read_again', 'skew_seconds', 'max_skew_seconds', 'accepted_rows', 'queued_rows',
        'leased_rows', 'terminal_rows', 'rows_without_work_id', 'rows_of_unknown_snapshot', 'oldest_open_at',
    ] %}
    {% set snapshots %}
        select {{ workaudit.select_list(workaudit.history_columns('snapshots'), dict(
            zip(as_they_were, as_they_were),
            audit_id='dense_rank() over (order by audit_id)', read_audit_id='dense_rank() over (order by rows_audit_id)',
            read_revision='revision', format_version=workaudit.history_format_version(), is_correction='false', holds_rows='true',
            is_log='false', blind_reason="'cannot_reveal_loss'", missed_deadline_count='0', left_out_count='0', rows_after_cutoff='0',
        )) }}
        from snapshots
    {% endset %}

    {% for name, query in old.queries.items() | list + [('owed', owed), ('snapshots', snapshots)] %}
        {% do workaudit.run_statements(workaudit.inserting(name, 'with ' ~ old.ctes ~ '\n' ~ query)) %}
    {% endfor %}
{% endmacro %}


{# A select list of counts by namespace, from a released table that had all but the newer ones. #}
{% macro old_namespace_counts(stated) %}
    {{ return(workaudit.select_list(workaudit.history_columns('namespaces'), dict(
        stated, revision='snapshots.revision', missed_deadline_count='0', left_out_count='0', listed_since=workaudit.null_as('instant'),
    ), 'old')) }}
{% endmacro %}
