#!/bin/sh
# Runs under a lock, which keeps runs apart. Kubernetes may still start a job's pod twice, so each run first
# records its scheduled time. One that then crashes is not repeated: that is the price of "at most once".
set -eu

# A CronJob names each job after its scheduled time, in minutes.
slot=${JOB_NAME##*-}
case $slot in '' | *[!0-9]*) echo "the job's name must end in its scheduled time: $JOB_NAME" >&2 && exit 1 ;; esac
key=$QUORATE_URL/v1/config/report/last-slot

answer=$(curl -sS --noproxy '*' -w ' %{http_code}' "$key")
case $answer in
  *' 200') last=${answer% *} ;;
  *' 404') last=0 ;;
  *) echo "cannot read the last run: $answer" >&2 && exit 1 ;;
esac
if [ "$slot" -le "$last" ]; then
  echo "skipping $slot: $last has already started"
  exit
fi
# This commits only if the lock is still ours, so nobody can have written since the read.
curl -fsS --noproxy '*' -X PUT -H "Quorate-Claim: $QUORATE_CLAIM" -d "$slot" "$key"

echo "starting $slot"
sleep 1 # Your work goes here.
echo "finished $slot"
