{# The verdicts that are findings, worst first. #}
{% macro finding_verdicts() %}
    {{ return(['MISSING', 'DUPLICATE_STATE', 'PHANTOM', 'EXPIRED_LEASE', 'UNVERIFIABLE']) }}
{% endmacro %}


{# What to do next: by reason for UNVERIFIABLE, by verdict for the rest. None repairs or deletes anything. #}
{% macro next_step(verdict, reason) -%}
    {%- set steps = {
        'MISSING': 'Rule out skew, then look at the step from acceptance to enqueue and at any outbox. '
            ~ 'Keep the evidence: creating the work again can repeat an effect.',
        'DUPLICATE_STATE': 'Put the id on a hold that you can lift. Check the terminal record against '
            ~ 'effect receipts before you treat either copy as stale.',
        'PHANTOM': 'Check the namespace, the ingestion and where this ledger came from. '
            ~ 'Do not delete the record to balance the totals.',
        'EXPIRED_LEASE': 'Ask the broker whether the work is visible again. '
            ~ 'Lease it anew only when the old holder is fenced or proven dead.',
        'outcome_may_be_pruned': 'Look for the outcome elsewhere, and audit more often than the queue prunes.',
        'incomplete_row': 'Find the row that lacks a required value. A collector leaves one out on purpose '
            ~ 'where it cannot know, and its note says why; otherwise mend the export.',
        'row_without_work_id': 'Find these rows in workaudit__finding_rows, and mend the export that wrote them.',
        'rows_of_unknown_snapshot': 'Give every ledger row a snapshot_id that the snapshots relation lists.',
        'no_cutoff': 'State the cut: add a snapshots file with cutoff_at and the four read times, '
            ~ 'or pass --cutoff TIME if all four ledgers describe one instant.',
        'conflicting_snapshots': 'Give each snapshot an id of its own.',
        'ledger_not_read': 'Export every ledger and state its read time. '
            ~ 'An empty ledger needs a header, or a row count of 0.',
        'row_count_differs': 'The export is cut short or was changed. Take it again.',
        'skew_above_bound': 'Read the ledgers in one transaction, or state a max_skew_seconds that covers the gap.',
        'no_snapshot': 'Check that the collector ran, and that the audit reads what it wrote.',
        'unreadable_evidence': 'Mend the folders that the load named: one may hold the newest snapshot.',
        'not_recorded': 'Run every workaudit model in one build, and only one build at a time.',
        'too_old': 'Check that the collector for this source runs and that its clock is right. '
            ~ 'If the source is retired, prune it.',
    } -%}
    cast(case case when {{ verdict }} = 'UNVERIFIABLE' then {{ reason }} else {{ verdict }} end
        {%- for name, step in steps.items() %}
        when '{{ name }}' then '{{ step }}'
        {%- endfor %}
    end as {{ workaudit.sql_type('text') }})
{%- endmacro %}
