name: orders
profile: workaudit

vars:
  workaudit_sources:
    fulfilment:
      jobs: source('shop', 'shipments')
      columns: {work_id: order_id}
      values: {completed: [shipped], leased: [packing]}
      accepted: {from: "source('shop', 'orders')", columns: {work_id: id, accepted_at: placed_at}}
      ended: [{from: "source('shop', 'refunds')", outcome: cancelled, columns: {work_id: order_id, ended_at: refunded_at}}]
      deadline: 48h
      must_end_as: [completed, cancelled]
