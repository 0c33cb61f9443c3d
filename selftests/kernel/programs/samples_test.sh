#!/bin/bash
# SPDX-License-Identifier: MIT
#
# The manual's samples. Each checks its own results, and prints what it showed.
#
# Server: too

samples=${HBUF_BUILD:-$(dirname -- "$0")/../../../build}/samples
names=(allocation tables attributes frames service)
count=0 failed=0

echo "TAP version 13"
echo "1..${#names[@]}"
for name in "${names[@]}"; do
	count=$((count + 1))
	if out=$("$samples/$name" 2>&1) && [[ $out ]]; then
		echo "ok $count $name"
	else
		echo "# ${out//$'\n'/$'\n'# }"
		echo "not ok $count $name"
		failed=1
	fi
done
exit "$failed"
