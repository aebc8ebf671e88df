"""`validator export`: writes contracts as the files that other tools read.

Start at `command.py`, which has a subcommand for each kind. Each kind has a module or package of its name, except that
the alerts and the Grafana dashboard are in `monitoring/`.
"""
