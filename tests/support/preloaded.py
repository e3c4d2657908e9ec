"""python -m flatd, many times for the cost of one start, which is most of a short run's.

Each line of standard input is a run, which gets a forked process. Its exit status is the answer.
"""

import json
import os
import signal
import sys

from flatd.commands.main import main

for line in sys.stdin:
    words, folder, environment, streams, patience_s = json.loads(line)
    if not (child := os.fork()):
        signal.alarm(patience_s)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        for descriptor, path in enumerate(streams):
            os.dup2(os.open(path, os.O_RDWR), descriptor)
        sys.argv[1:] = words
        main()
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
