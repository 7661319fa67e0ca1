"""Uses kazoo as an application would, and prints what it saw as JSON. Arguments: the hosts, and one scenario."""
import json
import queue
import signal
import sys
import threading
import time

from kazoo.client import KazooClient


def connect():
    client = KazooClient(sys.argv[1], timeout=30)
    client.start(30)
    return client


def until(condition):
    while not condition():
        time.sleep(0.01)


def calls(one, other):
    created = one.create("/calls/a", b"first", makepath=True)
    version = one.set(created, b"second", version=0).version
    other.sync("/")
    seen = {"created": created, "version": version, "data": other.get(created)[0].decode()}
    seen["children"] = other.get_children("/calls")
    seen["length"] = other.exists(created).dataLength
    other.delete(created, version=1)
    return {**seen, "afterDelete": other.exists(created)}


def watches(one, other):
    events = queue.Queue()
    one.create("/watched")
    one.exists("/watched/a", watch=events.put)
    other.create("/watched/a")
    seen = [events.get()]
    one.get("/watched/a", watch=events.put)
    other.set("/watched/a", b"1")
    other.set("/watched/a", b"2")
    seen.append(events.get())
    one.get_children("/watched", watch=events.put)
    other.delete("/watched/a")
    seen.append(events.get())
    return [f"{event.type} {event.path}" for event in seen]


def lock(one, other):
    held, wanted = one.Lock("/lock", "one"), other.Lock("/lock", "other")
    held.acquire()
    seen = {"whileHeld": wanted.acquire(blocking=False)}
    waiter = threading.Thread(target=wanted.acquire)
    waiter.start()
    until(lambda: len(held.contenders()) == 2)
    seen["queue"] = held.contenders()
    held.release()
    waiter.join()
    return {**seen, "afterRelease": wanted.contenders()}


def election(one, other):
    leaders = []

    def lead_and_leave():
        leaders.append("one")
        second.start()
        until(lambda: len(first.contenders()) == 2)
        leaders.append("one leaves")

    first = one.Election("/election", "one")
    second = threading.Thread(target=other.Election("/election", "other").run, args=(leaders.append, "other"))
    first.run(lead_and_leave)
    second.join()
    return leaders


def party(one, other):
    group = one.Party("/party", "one")
    group.join()
    other.Party("/party", "other").join()
    one.sync("/")
    both = sorted(group)
    other.stop()
    one.sync("/")
    return {"both": both, "afterLeaving": list(group)}


signal.alarm(50)
clients = [connect(), connect()]
print(json.dumps(globals()[sys.argv[2]](*clients)))
for each in clients:
    each.stop()
