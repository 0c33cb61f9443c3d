#!/bin/bash
# SPDX-License-Identifier: MIT
#
# The Python package on the module, or on a server.
#
# Heavy: it starts many interpreters
# Builds: python
# Packages: python python-test
# Server: too

here=$(realpath -- "$(dirname -- "$0")")
export HBUF_BACKEND=shared PYTHONPATH=${HBUF_BUILD:-$here/../../../build}/python
export PYTHONDONTWRITEBYTECODE=1

exec /usr/bin/python3 "$here/../../python/tap.py" processes event_loop \
	buffers channels aborts tables batches copies waits misuse frames calls objects executor
