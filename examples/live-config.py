#!/usr/bin/env python3
"""Follows a setting as it changes. Change it: curl -X PUT -d hello localhost:7400/v1/config/app/greeting"""

import json
import os
import time
import urllib.request

KEY = os.environ.get("QUORATE_URL", "http://127.0.0.1:7400") + "/v1/config/app/greeting"
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

while True:
    try:
        # Even a quiet stream sends a line every 10 s.
        with direct.open(urllib.request.Request(KEY, headers={"Accept": "text/event-stream"}), timeout=30) as stream:
            for line in stream:
                field, _, text = line.decode().rstrip("\n").partition(": ")
                if field == "event":
                    event = text
                # While the ensemble is unavailable, the last value stays in force.
                elif field == "data" and event == "state":
                    value = json.loads(text)["value"]
                    print("greeting:", "(not set)" if value is None else value, flush=True)
    except OSError as error:
        print("reconnecting:", error, flush=True)
    time.sleep(1)
