# Frozen: this file uses every key of the contract format, and must load the same for ever. Add to it; change nothing.
name: payments
dataset: payments
version: 2.10
description: A payment, once it is settled.
grain: One event for each payment.
owner: {team: billing, email: billing@example.com, slack: "#billing"}
effective_from: 2025-03-01T09:00:00+01:00
min_version: 2
compatibility: full_transitive
format: json
framing: none
envelope: none
additional_fields: reject
primary_key: [id, payer.id]
x-cost-centre: {code: 17}

fields:
  - {name: id, type: uuid}
  - name: amount
    type: decimal
    encoding: string
    required: true
    unit: euros
    description: What was paid.
    constraints: {exclusive_minimum: 0, maximum: 1e6, multiple_of: 0.05, precision: 9, scale: 2}
    x-ledger: gross
  - {name: fee, type: number, constraints: {minimum: 0, exclusive_maximum: 100}, severity: warning}
  - {name: method, type: string, required: true, nullable: true, allowed_values: [card, NO]}
  - {name: settled_at, type: timestamp, encoding: epoch_millis, constraints: {minimum: 2020-01-01}}
  - {name: due, type: date, deprecated: {replaced_by: settled_at, remove_after: 2026-01-31}}
  - {name: test, type: boolean, deprecated: true}
  - {name: receipt, type: bytes, constraints: {min_length: 1, max_length: 4096}}
  - name: payer
    type: object
    additional_fields: warn
    fields:
      - {name: id, type: integer}
      - {name: email, type: string, pii: true, constraints: {format: email, pattern: '\.com$'}}
  - name: lines
    type: array
    constraints: {min_items: 1, max_items: 9, unique_items: true}
    items: {type: object, fields: [{name: sku, type: string}]}
  - {name: labels, type: map, values: {type: string, nullable: true}}
  - {name: extra, type: any}

rules:
  - {name: fee_within_amount, check: event.fee <= event.amount, message: The fee is too high, severity: info}

quality:
  - {type: freshness, name: fresh, column: settled_at, max_age: 15m, severity: warning, description: Not stale.}
  - {type: row_count, min: 1, max: 1000, tolerance: 0.2, baseline: 7d, window: 24h, time_column: settled_at}
  - {type: completeness, column: payer.email, threshold: 0.99}
  - {type: distribution, column: fee, z_score: 3, baseline: 7d}
  - {type: distribution, column: method, shares: {card: {min: 0.5, max: 0.9}}}
  - {type: uniqueness}
  - {type: referential_integrity, column: payer.id, ref: customers.id}
  - {type: custom_sql, query: select count(*) > 0 as passed from payments}
  - {type: quarantine_rate, max: 0.02, window: 90s}

schedule:
  cron: 0 5 * * mon-fri
  notify: {slack: "#billing", email: [billing@example.com], webhook: pager}

consumers:
  - {name: ledger, owner: finance, reads: [amount, "lines[].sku"]}
  - {name: report, sql: queries/report.sql}
  - {name: warehouse, dbt: {manifest: target/manifest.json, source: billing.payments}}

upstream: {contract: orders, fields: [total]}

acknowledge:
  - {change: field_removed, field: iban, reason: Nobody reads it, approved_by: finance}
upgrade:
  from: 2
  set: {amount: decimal(event.cents) / 100}
  drop: [cents]
  schema_id: 7
