#!/bin/sh
# Runs a command with a network, mounts and processes of its own. No packet can leave, and it all ends with the command.
exec unshare --map-root-user --net --mount --pid --fork --kill-child --mount-proc \
  sh -ec 'mount -t tmpfs tmpfs /run; ip link set lo up; exec "$@"' isolated "$@"
