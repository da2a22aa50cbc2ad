sources:
  - name: shop
    schema: "{{ target.schema }}"
    tables: [{name: orders}, {name: shipments}, {name: refunds}]
