{#
    Ids whose verdicts are known, whatever the user's settings: each one's rows at two cutoffs, ten minutes apart,
    and its verdict and reason at the second.
#}
{% macro planted_cases() %}
    {% set ended = workaudit.terminal_policy() | first %}
    {{ return([
        ('waiting', 'accepted queued', 'accepted queued', 'CONSERVED', 'in_queue'),
        ('Waiting', 'accepted', 'accepted', 'MISSING', 'no_claim'),
        ("it's \\ running", '', 'accepted leased', 'CONSERVED', 'valid_lease'),
        ('finished', 'accepted queued', 'accepted ended', 'CONSERVED', ended),
        ('copied', '', 'accepted accepted ended ended', 'CONSERVED', ended),
        ('lapsed', '', 'accepted expired', 'EXPIRED_LEASE', 'lease_expired'),
        ('stranger', '', 'queued', 'PHANTOM', 'never_accepted'),
        ('in two places', '', 'accepted queued ended', 'DUPLICATE_STATE', 'queued_and_terminal'),
        ('held twice', '', 'accepted leased leased_by_another', 'DUPLICATE_STATE', 'two_leases'),
        ('odd word', '', 'accepted ended_oddly', 'UNVERIFIABLE', 'unrecognised_outcome'),
        ('left', 'accepted queued', '', 'UNVERIFIABLE', 'left_the_evidence'),
        ('purged', 'accepted_for_a_day queued', '', 'MISSING', 'vanished'),
        ('aged out', 'accepted', '', 'MISSING', 'no_claim'),
        ('cleaned up', 'accepted ended', 'accepted', 'CONSERVED', ended),
        ('outlived', 'accepted queued', 'ended', 'CONSERVED', ended),
    ]) }}
{% endmacro %}


{# Cuts that each hold one queued id, and must be UNVERIFIABLE for the reason that names them. #}
{% macro planted_flaws() %}
    {{ return({
        'ledger_not_read': {'leased_read_at': none},
        'skew_above_bound': {'terminal_read_at': '2020-01-01 00:09:59.5'},
        'row_count_differs': {'queued_rows': '2'},
    }) }}
{% endmacro %}


{# The ledger and the values of each word above. One lease ends at the cutoff, and one a microsecond after it. #}
{% macro planted_words() %}
    {% set early = '2019-12-31 23:59:00' %}
    {% set lease = {'worker_id': 'a', 'lease_expires_at': '2020-01-01T05:40:00.000001+05:30'} %}
    {% set ending = {'outcome': workaudit.terminal_policy() | first, 'recorded_at': early, 'authorized_by': 'a'} %}
    {{ return({
        'accepted': ('accepted', {'accepted_at': early}),
        'accepted_for_a_day': ('accepted', {'accepted_at': early, 'retention_seconds': '86400'}),
        'queued': ('queued', {}),
        'leased': ('leased', lease),
        'leased_by_another': ('leased', dict(lease, worker_id='b')),
        'expired': ('leased', dict(lease, lease_expires_at='2020-01-01T00:10:00Z')),
        'ended': ('terminal', ending),
        'ended_oddly': ('terminal', dict(ending, outcome='a planted word')),
    }) }}
{% endmacro %}


{# What the rest of the engine's macros must work out: event logs, status tables and the public tables need them. #}
{% macro known_answers() %}
    {% set noon = workaudit.as_instant("'2020-07-01 12:00:00'", 'text') %}
    {% set literal, no_text = workaudit.literal, workaudit.null_as('text') %}
    {{ return({
        'seconds_between': workaudit.seconds_between(workaudit.epoch(), noon) ~ ' = 1593604800',
        'seconds_after': workaudit.seconds_after(workaudit.epoch(), 1593604800) ~ ' = ' ~ noon,
        'in_zone': workaudit.as_instant("'2020-07-01 14:00:00'", 'text', 'Europe/Berlin') ~ ' = ' ~ noon,
        'days_after': workaudit.day_of(workaudit.seconds_after(noon, 43199)) ~ " = cast('2020-07-01' as date)",
        'literal': 'length(' ~ literal("'\\\n${x}") ~ ') = 7',
        'greatest': workaudit.greatest('1', workaudit.null_as('count')) ~ ' = 1',
        'joined': workaudit.joined(', ', [no_text, "'a'", no_text, "'b'"]) ~ " = 'a, b'",
        'place_of': workaudit.place_of("'c'", "'abc'") ~ ' = 3',
        'as_whole_number': workaudit.as_whole_number("'109'") ~ ' = 109',
    }) }}
{% endmacro %}
