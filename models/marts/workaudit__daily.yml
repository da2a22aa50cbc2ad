models:
  - name: workaudit__daily
    description: >
      One row for each source, namespace, task and day of acceptance, over every id ever audited. Pruning changes no figure. But an id that is first seen
      already finished, and was accepted before work that has been pruned, is taken to have been counted.
    columns:
      - name: source
        data_type: string
        description: The system that was observed.
      - name: namespace
        data_type: string
        description: The first half of an id; `default` where the evidence gives none.
      - name: task
        data_type: string
        description: The kind of work; null where the evidence gives none.
      - name: accepted_on
        data_type: date
        description: The day of acceptance, in UTC; null if it is not known. An id that is used again counts once, on its first day.
      - name: accepted
        data_type: bigint
        description: Ids accepted on that day.
      - name: ended
        data_type: bigint
        description: Those that had an outcome when they were last seen.
      - name: lost
        data_type: bigint
        description: Those that are MISSING or EXPIRED_LEASE, or were when a person resolved them.
      - name: recovered
        data_type: bigint
        description: Those that were lost, and have since returned or ended.
      - name: duplicated
        data_type: bigint
        description: Those with an incident of DUPLICATE_STATE.
      - name: unverifiable
        data_type: bigint
        description: Those that are UNVERIFIABLE, or were when a person resolved them. They may be lost too.
      - name: loss_rate
        data_type: "{{ 'numeric /* 38, 9 */' if target.type == 'bigquery' else 'decimal(13,12)' }}"
        description: '`lost` divided by `accepted`.'
      - name: detected
        data_type: bigint
        description: Ids with a confirmed incident of any verdict.
      - name: mean_seconds_to_detect
        data_type: &seconds "{{ 'numeric /* 38, 9 */' if target.type == 'bigquery' else 'decimal(18,6)' }}"
        description: From acceptance to the cutoff that first confirmed an incident.
      - name: max_seconds_to_detect
        data_type: *seconds
        description: The longest of those times.
      - name: resolved
        data_type: bigint
        description: Ids whose incidents have all closed, by themselves or by a person.
      - name: mean_seconds_to_resolve
        data_type: *seconds
        description: From that first confirmation to the last closing.
      - name: max_seconds_to_resolve
        data_type: *seconds
        description: The longest of those times.
      - name: missed_deadline
        data_type: bigint
        description: Ids that had a confirmed MISSED_DEADLINE incident.
      - name: due
        data_type: bigint
        description: Ids with a deadline that have ended or are a finding.
      - name: on_time
        data_type: bigint
        description: Those of them that ended by their deadline.
      - name: mean_seconds_to_end
        data_type: *seconds
        description: From acceptance to the ending, on average.
      - name: max_seconds_to_end
        data_type: *seconds
        description: The same, at most.
