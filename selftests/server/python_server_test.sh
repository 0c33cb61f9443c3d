#!/bin/bash
# SPDX-License-Identifier: MIT
#
# The Python package's own servers.
#
# Builds: python
# Packages: python python-test

here=$(realpath -- "$(dirname -- "$0")")
export HBUF_BACKEND=shared PYTHONPATH=${HBUF_BUILD:-$here/../../build}/python
export PYTHONDONTWRITEBYTECODE=1

exec /usr/bin/python3 "$here/../python/tap.py" serving
