"""The experiments of the LGD paper; ``python -m benchmarks.paper --help`` lists them."""
