"""Exits while daemon threads are in native code that calls HIP again and again."""

import ctypes
import sys
import threading

library = ctypes.CDLL(sys.argv[1])
for _ in range(4):
    threading.Thread(target=library.free_for_ever, daemon=True).start()
library.wait_for_threads(4)
