# Frozen: this file uses every key of the policy format, and must give the same findings for ever. Add to it; change nothing.
version: 1
x-note: Kept for its authors.
rulesets:
  - name: basics
    description: What every contract needs.
    rules:
      - has-owner
      - has-fields
      - {name: has-description, severity: warning, message: say what the events are}
  - name: gold
    selector: "'x-tier' in contract.extensions && contract.extensions['x-tier'] == 'gold'"
    severity: warning
    rules:
      - has-primary-key
      - has-checks
      - {name: has-consumers, severity: info}
      - name: closed
        selector: contract.fields.exists(f, f.pii)
        check: contract.additional_fields == 'reject'
        severity: error
