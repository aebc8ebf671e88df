"""The `validator run` command."""

from validator.commands.options import with_stream_options
from validator.run.process import run_gate
from validator.settings.declaration import Group
from validator.settings.model import Settings


@with_stream_options(*Group)
def run(settings: Settings) -> None:
    """Run the gate: forward valid records, quarantine the rest.

    \b
      validator run --bootstrap-servers localhost:9092 --contracts contracts/orders \\
        --source orders.raw --valid orders --quarantine orders.quarantine

    Each flag is also a key in the --config file (bootstrap_servers) and a variable (VALIDATOR_BOOTSTRAP_SERVERS).
    A flag wins over a variable, and a variable over the file.
    """
    run_gate(settings)
