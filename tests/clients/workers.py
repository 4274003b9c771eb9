"""Runs a client's work in this process, or in workers, as the first argument says."""

import multiprocessing
import sys

WORKER_COUNT = 2


def run(work):
    method = sys.argv[1]
    if method == "alone":
        work()
        return

    context = multiprocessing.get_context(method)
    workers = [context.Process(target=work) for _ in range(WORKER_COUNT)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    sys.exit(max(abs(worker.exitcode) for worker in workers))
