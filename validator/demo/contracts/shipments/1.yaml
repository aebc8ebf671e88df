name: shipments
version: 1
owner: {team: logistics, slack: "#logistics"}
description: A parcel leaving the warehouse.
fields:
  - {name: parcel_id, type: integer, required: true}
  - {name: weight, type: number, required: true, unit: kg, constraints: {exclusive_minimum: 0, maximum: 31.5}}
consumers:
  - {name: carrier-invoices, owner: finance, reads: [weight]}
