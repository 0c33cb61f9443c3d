#!/bin/bash
# SPDX-License-Identifier: MIT
#
# The Python package on the embedded back end, under ASan and UBSan.
#
# Builds: python-asan
# Packages: python python-test

here=$(realpath -- "$(dirname -- "$0")")
export HBUF_BACKEND=embedded PYTHONPATH=${HBUF_BUILD:-$here/../../build}/asan/python
export PYTHONDONTWRITEBYTECODE=1 PYTHONMALLOC=malloc
# The interpreter does not free all that it has at exit.
export ASAN_OPTIONS=detect_leaks=0:${ASAN_OPTIONS-}

LD_PRELOAD=$("${CC:-cc}" -print-file-name=libasan.so) exec /usr/bin/python3 \
	"$here/tap.py" buffers channels aborts tables batches copies waits misuse frames calls objects
