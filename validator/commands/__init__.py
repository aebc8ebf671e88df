"""What the features' commands share. The commands themselves are in each feature's `command.py`.

`options.py` has the flags that come from the settings, `report.py` the report formats, and `terminal.py` the exit codes
and signals.
"""
