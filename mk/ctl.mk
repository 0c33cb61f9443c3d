# SPDX-License-Identifier: MIT
#
# hbufctl, as <tree>/bin/hbufctl. A part of mk/user.mk.

CTL_SRCS := $(wildcard hbufctl/*.c hbufctl/*/*.c)

.PHONY: ctl
ctl: build/bin/hbufctl
	@:
selftests: build/bin/hbufctl
werror: build/werror/bin/hbufctl

SRCS += $(CTL_SRCS)
$(foreach v,$(VARIANTS),$(eval $(call program_rule,bin/hbufctl,$(CTL_SRCS),-ljansson -lsmartcols -lz,$v)))
$(foreach v,$(VARIANTS),$(eval $(call tree,$v)/bin/hbufctl: | $(call server,$v)))
