"""Sets and drops fields in a record, in the record's own format."""
