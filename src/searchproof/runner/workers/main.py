"""A worker process: jobs come in on stdin, and results go out on stdout. It ends when its parent does."""

import os
import pickle
import queue
import signal
import threading
import traceback
from typing import IO

from searchproof.core.errors import InputError, TargetError
from searchproof.core.secrets import redact
from searchproof.core.streams import guard_streams
from searchproof.runner.workers.worker import unsendable


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    guard_streams()
    messages, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # a target's own code may read and print
    os.dup2(2, 1)
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(messages, inbox), daemon=True).start()

    def send_reply(message: object) -> None:
        reply = pickle.dumps(message)  # so that whatever relays it need not open it
        try:
            pickle.dump(reply, results)
            results.flush()
        except OSError:
            os._exit(0)

    def rendezvous() -> float:
        send_reply(None)
        return float(pickle.loads(inbox.get()))

    while True:
        try:
            try:
                job, together = pickle.loads(inbox.get())
            except (AttributeError, ImportError) as error:
                raise unsendable(error) from None
            send_reply(job(rendezvous) if together else job())
        except (InputError, TargetError, KeyboardInterrupt) as error:
            send_reply(error)
        except BaseException:
            send_reply(RuntimeError(f"in a worker process:\n{redact(traceback.format_exc())}"))


def _listen(messages: IO[bytes], inbox: queue.SimpleQueue[bytes]) -> None:
    try:
        while True:
            inbox.put(pickle.load(messages))
    finally:
        os._exit(0)  # even in the middle of a job: load must not outlive the run that asked for it


if __name__ == "__main__":
    main()
