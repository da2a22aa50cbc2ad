{# The verdicts that are findings, worst first. #}
{% macro finding_verdicts() %}
    {{ return(['MISSING', 'DUPLICATE_STATE', 'PHANTOM', 'EXPIRED_LEASE', 'MISSED_DEADLINE', 'UNVERIFIABLE']) }}
{% endmacro %}


{% macro severity(verdict) -%}
    case {{ verdict }}
        {%- for name in workaudit.finding_verdicts() %} when '{{ name }}' then {{ loop.index }}{% endfor %} else 9
    end
{%- endmacro %}


{# What to do next: by reason where one is listed, else by verdict. None repairs or deletes anything. #}
{% macro next_step(verdict, reason) -%}
    {%- set by_verdict = {
        'MISSING': 'Look at the step that turns an accepted request into work, such as an outbox or a sync. '
            ~ 'Keep the evidence: creating the work again can repeat an effect.',
        'DUPLICATE_STATE': 'Put the id on a hold that you can lift. Check its recorded ending against '
            ~ 'effect receipts before you treat either copy as stale.',
        'PHANTOM': 'Check the namespace, the ingestion and where this ledger came from. '
            ~ 'Do not delete the record to balance the totals.',
        'EXPIRED_LEASE': 'Find out whether whatever took the work still has it. Hand it out again only when that holder '
            ~ 'is stopped or proven dead: one that is shutting down may yet finish it.',
        'MISSED_DEADLINE': 'Find out what it waits for, or what holds it. The incident closes when the work ends.',
    } -%}
    {%- set by_reason = {
        'vanished': 'Look for a purge, a flush, an eviction or a deletion since it was last seen. Check its effect '
            ~ 'receipts before you create the work again, then resolve it.',
        'abandoned': 'Find out why its worker died or could not run it. It may have done part of the work, so '
            ~ 'check its effect receipts before you run it again.',
        'stranded': 'Mend what holds it back, which the detail names, and put it back in its queue; or cancel it.',
        'queue_is_empty': 'Look for a purge, a flush or an eviction, and check that every worker has the recorder and that '
            ~ '`broker` is the right one. Then publish it again, or resolve it.',
        'events_dropped': 'Find out why a recorder was absent or could not write, in the log of its application. '
            ~ 'Look for the outcome elsewhere, and resolve it.',
        'unanswered': 'Look in the trace for why the call never returned. It may have had its effect, so check that '
            ~ 'before you ask for it again.',
        'id_reused': 'New work has taken its id, so the evidence no longer speaks of the work that was lost. '
            ~ 'Find that work in the records of your application, then resolve this.',
        'gap_in_log': 'A part of the log went away before an audit had stored all of it. Audit a copy '
            ~ 'of it if you have one, then resolve this.',
        'jobs_behind': 'Check what creates the jobs, and the sync of their table. Newer promises cannot be judged until it moves.',
        'wiped': 'Work that was accepted since the snapshot before may be lost. Find it in the records of your '
            ~ 'application, then resolve this.',
        'left_the_evidence': 'Find out how it ended, and resolve it. To keep this from recurring, export open work '
            ~ 'whatever its age, audit more often than outcomes are removed, and state how long they are kept.',
        'outcome_may_be_pruned': 'Look for the outcome elsewhere, and resolve it. To keep this from recurring, '
            ~ 'audit more often than the queue prunes.',
        'may_be_running': 'This queue keeps no record of running work. Wait for the outcome, and add the recorder.',
        'unrecognised_outcome': 'Say what that word means: under `values` for an event log or a status table, '
            ~ 'and in workaudit_terminal_policy for a ledger.',
        'never_started': 'A log cannot show whether it still waits, so look for it in the queue. '
            ~ 'If waits this long are normal, raise start_within.',
        'no_rows': 'Check that the export or the sync ran, and that the source names the right table.',
        'cut_short': 'It has lost rows, and now ends before a cutoff that was audited. Restore it, or give other '
            ~ 'evidence another name. For a table that deletes finished jobs, set live: true.',
        'incomplete_row': 'Find the row that lacks a required value in workaudit__finding_rows, and mend what wrote it.',
        'row_without_work_id': 'Find these rows in workaudit__finding_rows, and mend the export that wrote them.',
        'rows_of_unknown_snapshot': 'Give every ledger row a snapshot_id that the snapshots relation lists.',
        'no_cutoff': 'State the cut: add a snapshots file with cutoff_at and the four read times, '
            ~ 'or pass --cutoff TIME if all four ledgers describe one instant.',
        'cutoff_ahead': 'Check the clock and the time zone of the export. Then take it again, and remove this one '
            ~ 'with workaudit prune --snapshot ID.',
        'all_after_cutoff': 'Check the time zones of cutoff_at and accepted_at. A time without an offset is UTC.',
        'conflicting_snapshots': 'Give each snapshot an id of its own.',
        'ledger_not_read': 'Export every ledger and state its read time. '
            ~ 'An empty ledger needs a header, or a row count of 0.',
        'row_count_differs': 'The export is cut short or was changed. Take it again.',
        'skew_above_bound': 'Read the ledgers in one transaction, or state a max_skew_seconds that covers the gap.',
        'untrusted_server': 'Mend what the detail names, or read the primary server.',
        'cannot_reveal_loss': 'Mend what the detail names. Until then, lost work may not show.',
        'second_cut_needed': 'Take another snapshot once max_skew_seconds have passed. It confirms or clears them.',
        'no_snapshot': 'Check that the collector ran, and that the audit reads what it wrote.',
        'unreadable_evidence': 'Check that the source can be reached and read. The detail says what failed.',
        'not_recorded': 'Run the audit again, whole, and only one at a time.',
        'too_old': 'Check that the collector and the audit run. If old evidence is meant, pass --max-age off, or set '
            ~ 'workaudit_max_age_seconds to off. If the source is retired, prune it.',
    } -%}
    cast(case
        {%- for name, step in by_reason.items() %}
        when {{ reason }} = '{{ name }}' and {{ verdict }} <> 'CONSERVED' then '{{ step }}'
        {%- endfor %}
        {%- for name, step in by_verdict.items() %}
        when {{ verdict }} = '{{ name }}' then '{{ step }}'
        {%- endfor %}
    end as {{ workaudit.sql_type('text') }})
{%- endmacro %}
