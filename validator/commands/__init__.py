"""What the features' commands share. The commands themselves are in each feature's `command.py`.

Start at `options.py`, which makes flags from the settings. `report.py` has the report formats, and `terminal.py` the
exit codes and signals.
"""
