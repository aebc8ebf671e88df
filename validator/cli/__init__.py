"""The entry point of the `validator` command. To add a command, give it a row in `COMMANDS` in `main.py`."""
