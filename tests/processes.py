"""Child processes that start from the fork server, which imports torch only once."""

import multiprocessing
import sys
from multiprocessing import forkserver

import pytest

#: The first optimizer of a process imports ``torch._dynamo``.
PRELOADED_MODULES = ["sklearn_lgd", "torch._dynamo"]
TIMEOUT_SECONDS = 300


def start_fork_server():
    """Start the server now, before a library replaces the list of preloaded modules."""
    multiprocessing.set_forkserver_preload(PRELOADED_MODULES)
    forkserver.ensure_running()


def run_in_processes(function, *argument_tuples):
    """Call ``function`` in one concurrent process for each tuple, and return the exit codes."""
    start_fork_server()
    context = multiprocessing.get_context("forkserver")
    processes = [context.Process(target=function, args=arguments) for arguments in argument_tuples]
    for process in processes:
        process.start()
    try:
        for process in processes:
            process.join(TIMEOUT_SECONDS)
        return [process.exitcode for process in processes]
    finally:
        for process in processes:
            process.kill()


def run_pytest(path):
    """Run the tests in ``path``, and exit with pytest's exit code."""
    sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", str(path)]))
