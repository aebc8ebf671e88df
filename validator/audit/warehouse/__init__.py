"""DuckDB, and the tables that go into it. Needs the extra `audit`."""
