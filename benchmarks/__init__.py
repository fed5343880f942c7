"""zerobind beside its peers, on the same inputs in one run. See `python -m benchmarks --help`."""
