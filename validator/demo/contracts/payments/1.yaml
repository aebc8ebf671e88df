name: payments
version: 1
owner: {team: billing, slack: "#billing"}
description: Money that has arrived, as the payment provider confirms it.
fields:
  - {name: payment_id, type: integer, required: true}
  - {name: amount, type: decimal, required: true, unit: EUR, constraints: {minimum: 0}}
  - {name: method, type: string, required: true, allowed_values: [card, transfer]}
  - {name: payer, type: string, pii: true, constraints: {format: email}}
consumers:
  - {name: general-ledger, owner: finance, reads: [amount, method]}
