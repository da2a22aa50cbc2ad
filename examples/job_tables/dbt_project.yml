name: shop
config-version: 2
profile: workaudit

vars:
  workaudit_snapshots: "ref('shop', 'job_snapshots')"
  workaudit_accepted: "ref('shop', 'jobs_accepted')"
  workaudit_queued: "ref('shop', 'jobs_queued')"
  workaudit_leased: "ref('shop', 'jobs_leased')"
  workaudit_terminal: "ref('shop', 'jobs_terminal')"
