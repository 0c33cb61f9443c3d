# SPDX-License-Identifier: MIT
#
# Read in the release's source tree, by tools/build/release. The release's own rules link
# its programs with its libhbuf.a, in build/. These link the same objects with its
# libhbuf.so, in shared/, so that they ask for that library's symbol versions.

include mk/user.mk

# $(call shared_rule,NAME,SOURCES)
define shared_rule
shared/$1: $(call objects,$2,plain) build/lib/libhbuf.so
	$$(call step,LD) $$(call link,plain,-Lbuild/lib -lhbuf -luring -lz -lm)
endef

$(eval $(call shared_rule,samples/demo,$(DEMO_SRCS)))
$(foreach s,$(SAMPLE_SRCS),$(eval $(call shared_rule,$(s:.c=),$s)))
$(foreach s,$(TEST_SRCS),$(eval $(call shared_rule,$(s:.c=),$s $(HELPER_SRCS))))
