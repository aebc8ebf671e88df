"""What every command shares: options, exit codes and report formats."""
