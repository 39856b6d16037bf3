"""As chain.c, in a second thread, and with a call from C in between."""

import os
import threading


def schließlich(_):
    return os.read(0, 3)  # @schließlich


def inner():
    return sorted([1], key=schließlich)  # @inner


def outer():
    for _ in range(1):
        inner()  # @outer


os.read(0, 1)
threading.Thread(target=outer).start()
