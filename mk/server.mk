# SPDX-License-Identifier: MIT
#
# The server, as <tree>/libexec/hbuf-server. A part of mk/user.mk.
#
# It has the library's core, but is another host for it, and so cannot link the library.

SERVER_SRCS := $(wildcard server/*.c)

# $(call server,VARIANT)
server = $(call tree,$1)/libexec/hbuf-server

# $(call server_rule,VARIANT)
define server_rule
$(call server,$1): $(call objects,$(SERVER_SRCS) $(CORE_SRCS) ulib/backend/server/packet.c,$1)
	$$(call step,LD) $$(call link,$1)
endef

SRCS += $(SERVER_SRCS)
$(foreach v,$(VARIANTS),$(eval $(call server_rule,$v)))
