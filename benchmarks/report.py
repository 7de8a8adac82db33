"""The entry point of ``python -m benchmarks.report``."""

from benchmarks.compare.report import main

if __name__ == "__main__":
    main()
