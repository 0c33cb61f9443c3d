#!/bin/bash
# SPDX-License-Identifier: MIT
#
# The release's programs, with the release's library inside them, on today's module.
#
# Heavy: it runs many suites
# Builds: release
# Not on arm64: the release's programs are built for the host alone

# shellcheck source=selftests/compat/checks.sh
. "$(dirname -- "$0")/checks.sh"

echo "TAP version 13"
check_on_module "$static"
finish
