"""The settings of the gate and of the commands that share them, from flags, variables and a YAML file.

Start at `model.py`, which declares each setting once. The flags, their help, the Helm chart's schema and the tables of
docs/reference/settings.md are generated from it. `loading.py` reads the three sources, validates them and reports all
problems.
"""
