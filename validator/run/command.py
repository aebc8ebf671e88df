"""`validator run`."""

import typer

from validator.commands.options import StreamOptions, with_stream_options


@with_stream_options
def run(options: StreamOptions) -> None:
    """Run the gate: forward valid records, quarantine the rest.

    \b
      validator run --bootstrap-servers localhost:9092 --contracts contracts/orders \\
        --source orders.raw --valid orders --quarantine orders.quarantine

    Each flag is also a key in the --config file (bootstrap_servers) and a variable (VALIDATOR_BOOTSTRAP_SERVERS).
    A flag wins over a variable, and a variable over the file.
    """
    settings = options.load()

    from validator.run.process import run as run_gate

    raise typer.Exit(run_gate(settings))
