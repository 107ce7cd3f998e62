"""The groups of benchmarks: each file here that does not start with an underscore."""
