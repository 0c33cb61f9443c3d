#!/bin/bash
# SPDX-License-Identifier: MIT
#
# hbufctl beside a pipeline: what is stuck, unlink, record and replay.
#
# Heavy: it starts many programs
# Server: too
# Builds: python
# Packages: python
# Not on arm64: Python is too slow there

here=$(realpath -- "$(dirname -- "$0")")
export HBUF_BUILD=${HBUF_BUILD:-$here/../../../build}
export HBUF_BACKEND=shared PYTHONPATH=$HBUF_BUILD/python PYTHONDONTWRITEBYTECODE=1

exec /usr/bin/python3 "$here/../../python/tap.py" ctl_recording ctl_waits
