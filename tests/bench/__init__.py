"""The benchmarks: ./dev bench."""
