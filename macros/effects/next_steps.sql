{# What to do next, by verdict or by reason. None replays or deletes anything. #}
{% macro effects_next_step(name) -%}
    {%- set steps = {
        'CONFIRMED': 'Find each effect at the destination before you reverse any. '
            ~ 'Then guard the tool with a key made from its identifying fields.',
        'POSSIBLE': 'Ask the destination how many effects there are, and do not call again until you know. '
            ~ 'Record receipts, and guard the tool.',
        'nearly_equal': 'These calls differ only in letter case, space, type or the order of a list. Ask the destination '
            ~ 'whether they are one action. If such values are always distinct, give the tool exact: true.',
        'scope_absent': 'One of these calls has a scope and the other has none. Ask the destination whether they are '
            ~ 'one action, and give every call its scope.',
        'also_in_transcript': 'A transcript and another record may show one call. Compare them, '
            ~ 'and audit only one kind of record for each run.',
        'unexpected_receipt': 'A call that is said to have done nothing has a receipt of its own. '
            ~ 'Look up each receipt at the destination, and check how the status is recorded.',
        'UNSTABLE_KEY': 'Make the key from the identifying fields alone, so that a retry gets the same one.',
        'REUSED_KEY': 'Check which of these requests the destination carried out. '
            ~ 'Give each action a key of its own, or ignore the field if it may differ on a retry.',
        'arguments_not_recorded': 'Record the arguments of this tool. In traces, turn on the capture of content.',
        'arguments_unreadable': 'Record the arguments as one JSON object. '
            ~ 'In traces, raise the limit on the length of an attribute.',
        'field_absent': 'Check the name of the field. If a call may leave it out, write a ? after its name.',
        'field_redacted': 'An identifying field, a scope or a key is redacted, so different actions look equal. '
            ~ 'Record a hash of it instead, or identify the action by other fields.',
        'field_given_twice': 'The arguments give an identifying field twice, and parsers differ in which value they take. '
            ~ 'Record the arguments as the tool received them.',
        'incomplete_row': 'Mend the export: each call needs tool_name, call_id, started_at and status.',
        'unrecognised_status': 'Give each call one of these statuses: ' ~ workaudit.call_statuses() | join(', ') ~ '.',
        'call_id_reused': 'Rows with one call_id differ in start, scope or intent. '
            ~ 'Give each execution an id of its own, and resolve this once you have checked those calls.',
        'span_not_understood': 'These spans look like tool calls, in no convention that is known. '
            ~ 'Give them the attributes gen_ai.tool.name and gen_ai.tool.call.arguments.',
        'unreadable_evidence': 'Mend or remove the file. It may hold the other half of a duplicate.',
        'no_calls': 'Check that the export ran, and that the audit reads what it wrote. '
            ~ 'Beside ledgers, the file is named tool_calls.',
        'no_write_tools': 'Name each tool that changes something, with the arguments that identify one action: '
            ~ '--tool send_invoice=customer_id,invoice_id, or the var workaudit_write_tools.',
        'since_is_ahead': 'Set --since, or the var workaudit_effects_since, to a time that has passed.',
        'tool_never_called': 'Compare its name with those in workaudit__tools. If it is rightly idle, set may_be_idle.',
        'field_never_occurs': 'Check the spelling and letter case of the field. Name a nested one by its path: order.id.',
    } -%}
    cast(case {{ name }}
        {%- for case, step in steps.items() %}
        when '{{ case }}' then '{{ step }}'
        {%- endfor %}
    end as {{ workaudit.sql_type('text') }})
{%- endmacro %}
