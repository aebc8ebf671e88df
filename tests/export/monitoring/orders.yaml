name: orders
version: 1
owner: checkout
fields:
  - {name: id, type: integer, required: true}
  - {name: customer, type: integer}
  - {name: email, type: string}
  - {name: status, type: string, allowed_values: [paid, open]}
  - {name: total, type: number}
  - {name: at, type: timestamp}
  - {name: coupon, type: string, deprecated: true}
  - {name: note, type: string, severity: warning, constraints: {max_length: 3}}
quality:
  - {name: budget, type: quarantine_rate, max: 0.05, window: 10m}
  - {name: fresh, type: freshness, column: at, max_age: 15m}
  - {name: volume, type: row_count, min: 100, max: 5000, window: 10m}
  - {name: steady, type: row_count, tolerance: 0.5, baseline: 30m, window: 10m, severity: warning}
  - {name: emails, type: completeness, column: email, threshold: 0.99, window: 10m, description: The CRM needs them.}
  - {name: ids, type: uniqueness, column: id, threshold: 0.99, window: 10m}
  - {name: customers, type: referential_integrity, column: customer, ref: customers.id, window: 10m}
  - {name: totals, type: distribution, column: total, z_score: 3, baseline: 30m, window: 10m}
  - {name: statuses, type: distribution, column: status, shares: {paid: {min: 0.4, max: 0.8}}, window: 10m}
  - {name: aside, type: completeness, column: note, severity: info}
  - {name: positive, type: custom_sql, query: select min(total) >= 0 as passed from orders}
