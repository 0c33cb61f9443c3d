# SPDX-License-Identifier: MIT
#
# What an arm64 guest runs besides the tests. tools/build/user reads this after mk/user.mk.

.PHONY: programs-arm64 python-arm64
programs-arm64: $(call libraries,arm64-guest) $(call samples,arm64-guest) build/arm64-guest/bin/hbufctl
python-arm64: $(call python_package,arm64-guest)
programs-arm64 python-arm64:
	@:
