"""What it takes to ship the gate: the chart, the monitoring defaults, and the scripts that build or generate them."""
