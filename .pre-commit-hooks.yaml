- id: check-contracts
  name: Check contract revisions
  description: Refuses a breaking or unreviewed change to a data contract, and one that fails the policy.
  language: python
  additional_dependencies: [sqlglot]
  entry: validator check
  args: [--base, HEAD]
  pass_filenames: false
  # A commit that only deletes a contract names no file to a hook.
  always_run: true
