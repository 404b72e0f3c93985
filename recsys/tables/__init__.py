"""PCA and completion for any wide table of numbers.

The figures beside the constants are from 29 real tables outside the benchmark.
"""
