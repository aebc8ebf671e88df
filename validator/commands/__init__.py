"""What the features' commands share. The commands themselves are in each feature's `command.py`.

`options.py` has the flags that come from the settings, `report.py` the report formats, `terminal.py` the exit codes and
signals, and `clock.py` the parsing of a time that stands in for the present.
"""
