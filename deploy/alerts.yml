# Prometheus rules for `workaudit watch`, which they expect to be scraped as the job `workaudit`.
groups:
  - name: workaudit
    rules:
      # A restart, a takeover or a failed scrape must resolve no alert. So while no watch reports on a source,
      # these keep its last values, for up to a day.
      - record: workaudit:unheard
        expr: group by (source) (present_over_time(workaudit_source_in_doubt[1d])) unless on (source) workaudit_source_in_doubt
      - record: workaudit:open_incidents
        expr: max by (source, verdict, task) (workaudit_open_incidents) or (workaudit:open_incidents and on (source) workaudit:unheard)
      - record: workaudit:source_in_doubt
        expr: max by (source) (workaudit_source_in_doubt) or (workaudit:source_in_doubt and on (source) workaudit:unheard)
      - record: workaudit:warnings
        expr: max by (source, attention, queue) (workaudit_warnings) or (workaudit:warnings and on (source) workaudit:unheard)

      - alert: WorkauditIncidents
        expr: workaudit:open_incidents{verdict!="UNVERIFIABLE"} > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} {{ $labels.verdict }} in {{ $labels.source }}"
          description: Work is lost, late or duplicated. The watch's page lists the ids and the next step.

      - alert: WorkauditUnverifiable
        expr: workaudit:open_incidents{verdict="UNVERIFIABLE"} > 0 or workaudit:source_in_doubt == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} cannot be verified"
          description: It is stale, cannot be read, or has ids that its evidence cannot account for. A loss may not show.

      - alert: WorkauditStuckWork
        expr: workaudit:warnings > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.attention }} in {{ $labels.source }}"
          description: The work is not lost, but it needs attention. Check the workers of its queue.

      # absent() also covers a target that was never found, or that has left service discovery.
      - alert: WorkauditWatchDown
        expr: up{job="workaudit"} == 0 or absent(up{job="workaudit"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: workaudit watch is down
          description: Nothing is being audited, and no message will be sent.

      - alert: WorkauditNotAuditing
        expr: workaudit_auditing == 0
        for: 10m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: workaudit watch runs, but its audit fails or hangs
          description: /healthz gives the cause, such as a full disk or a locked warehouse.

      - alert: WorkauditMessagesUnsent
        expr: workaudit_unsent_messages > 0
        for: 5m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} messages of workaudit watch cannot be sent"
          description: /healthz names the channel. They are tried again until they arrive.
