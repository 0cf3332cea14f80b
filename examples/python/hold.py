#!/usr/bin/env python3
"""A job that runs on one machine at a time. Usage: hold.py [STEPS [TTL]]"""

import contextlib
import http.client  # unlike urllib, it never uses a proxy, which could keep a dead holder's request open
import json
import os
import socket
import sys
import threading
import time

STEP_SECONDS = 0.1


class NotAcquired(Exception):
    pass


class LeaseLost(Exception):
    pass


class Lease:
    def __init__(self, sent_at, grant):
        self.token = grant["token"]
        self._sent_at = sent_at
        self._latest = grant

    def require(self, seconds):
        """Raises LeaseLost unless the lease is safe for that much longer."""
        line = self._latest
        if line.get("event") == "lost":
            raise LeaseLost(line["reason"])
        safe_until = self._sent_at + (line["waited_ms"] + line["valid_for_ms"]) / 1000
        if time.monotonic() + seconds >= safe_until:
            raise LeaseLost("no renewal came in time")

    def _follow(self, reply):
        # If the reply breaks off, its last whole line still stands.
        with contextlib.suppress(OSError, ValueError, http.client.HTTPException):
            for line in reply:
                self._latest = json.loads(line)


@contextlib.contextmanager
def hold(name, ttl):
    """Holds the lock for a with block. The sidecar renews it while the request is open."""
    address = os.environ.get("SLUICE_HTTP_ADDR") or "127.0.0.1:7420"
    with contextlib.closing(http.client.HTTPConnection(address, timeout=10)) as connection:
        try:
            sent_at = time.monotonic()
            connection.request("POST", "/v1/locks/hold", json.dumps({"name": name, "ttl": ttl}))
            sock = connection.sock
            reply = connection.getresponse()
            if reply.status != 200:
                raise NotAcquired(f"{reply.status} {reply.read().decode().strip()}")
            lease = Lease(sent_at, json.loads(reply.readline()))
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise NotAcquired(f"no answer from the sidecar at {address}: {error}") from error

        sock.settimeout(None)  # from here on, the lease's deadline is the limit
        follower = threading.Thread(target=lease._follow, args=(reply,), daemon=True)
        follower.start()
        try:
            yield lease
            lease.require(0)  # the last step may have overrun
        finally:
            # This releases the lock. close() alone would wait for the follower's read.
            with contextlib.suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
            follower.join()


def main(steps="50", ttl="10s"):
    try:
        with hold("nightly-report", ttl) as lease:
            for step in range(1, int(steps) + 1):
                # Nothing interrupts a step, so keep it short and give its calls a timeout.
                lease.require(STEP_SECONDS)
                # Send the token with each write, so that the resource can refuse an old holder.
                print(f"step {step} with token {lease.token}", flush=True)
                time.sleep(STEP_SECONDS)
    except NotAcquired as error:
        print(f"did not get the lock: {error}", file=sys.stderr)
        return 75
    except LeaseLost as error:
        print(f"lost the lock: {error}", file=sys.stderr)
        return 76
    print("finished")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
