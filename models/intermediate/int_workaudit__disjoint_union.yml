models:
  - name: int_workaudit__disjoint_union
    description: The same rows, each in its one bucket or with the reason why not. The verdict is null where nothing is owed.

unit_tests:
  - name: each_id_gets_the_first_verdict_that_fits
    model: int_workaudit__disjoint_union
    config:
      enabled: "{{ (project_name == 'workaudit' and target.name == 'demo') | as_bool }}"
    given:
      - input: ref('int_workaudit__followed')
        format: sql
        rows: |
          select
              work_id, seen_as, seen_as is null as is_silent, coalesce(seen_as, earlier) as last_seen_as,
              'completed' as outcome, 'a' as source, to_timestamp(9) as cutoff_at, null::timestamptz as terminal_complete_since,
              'accepted' in facts as is_accepted, 'accepted' in facts as is_promised,
              case when 'accepted' in facts then to_timestamp(0) end as accepted_at,
              case when 'overdue' in facts then to_timestamp(5) end as due_at,
              case when 'ran again' in facts then 'finished_twice' end as standing_reason,
              'ended' in facts as has_ended, 'completed' in facts as had_completed, 'lost' in facts as is_lost,
              'listed' in facts as was_listed_while_silent, earlier = 'lease_expired' as finding_stands,
              true as was_confirmed_phantom, false as may_run_unseen, false as has_later_rows
          from (values
              ('waits',       'queued',     null,            ['accepted']),
              ('is late',     'leased',     null,            ['accepted', 'overdue']),
              ('ended late',  'terminal',   null,            ['accepted', 'overdue', 'ended']),
              ('stranger',    'terminal',   null,            ['ended']),
              ('was strange', null,         'queued',        []),
              ('held twice',  'two_leases', null,            ['accepted']),
              ('put back',    'queued',     null,            ['accepted', 'completed']),
              ('ran again',   'terminal',   null,            ['accepted', 'ended', 'ran again']),
              ('given up',    'abandoned',  null,            ['accepted']),
              ('aged out',    null,         'lease_expired', ['accepted', 'lost']),
              ('never sent',  null,         null,            ['accepted', 'lost', 'listed']),
              ('purged',      null,         'queued',        ['accepted', 'lost']),
              ('left',        null,         'queued',        ['accepted'])
          ) as cases (work_id, seen_as, earlier, facts)
    expect:
      format: csv
      rows: |
        work_id,verdict,reason
        waits,CONSERVED,in_queue
        is late,MISSED_DEADLINE,missed_deadline
        ended late,CONSERVED,completed
        stranger,PHANTOM,never_accepted
        was strange,PHANTOM,never_accepted
        held twice,DUPLICATE_STATE,two_leases
        put back,DUPLICATE_STATE,queued_and_terminal
        ran again,DUPLICATE_STATE,finished_twice
        given up,MISSING,abandoned
        aged out,EXPIRED_LEASE,lease_expired
        never sent,MISSING,no_claim
        purged,MISSING,vanished
        left,UNVERIFIABLE,left_the_evidence
