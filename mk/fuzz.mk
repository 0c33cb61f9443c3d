# SPDX-License-Identifier: MIT
#
# The fuzzers, for mk/user.mk. The engine's needs clang for libFuzzer, and has the
# core and the shim but a host of its own. The others are ordinary programs.

# clang does not define __SANITIZE_ADDRESS__, by which the shim knows a test's build.
flags.fuzz := -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
	-fno-omit-frame-pointer -D__SANITIZE_ADDRESS__ -Wno-missing-field-initializers
cc.fuzz := clang

# The audit's branches would only mislead the search, and slow it.
$(call objects,selftests/fuzz/books.c selftests/helpers/backends.c,fuzz): \
	private flags.fuzz += -fno-sanitize=fuzzer

REQUEST_SRCS := selftests/fuzz/requests.c selftests/fuzz/lanes.c selftests/fuzz/pipeline.c
ENGINE_SRCS := $(ENGINE_FUZZER_SRCS) $(REQUEST_SRCS) selftests/helpers/backends.c \
	$(CORE_SRCS) ulib/backend/embedded/process.c ulib/backend/embedded/task.c
SERVER_FUZZER_SRCS := selftests/fuzz/server.c $(REQUEST_SRCS) $(HELPER_SRCS)
DEVICE_SRCS := selftests/fuzz/device.c $(REQUEST_SRCS) $(HELPER_SRCS)

# Dropping unused functions spares it the library, which most of the helpers call.
flags.fuzz += -ffunction-sections
ENGINE_LINK := -Wl,--gc-sections,--wrap=hbs_schedule,--wrap=hbs_wake

build/fuzz/engine: $(call objects,$(ENGINE_SRCS),fuzz) build/obj/sources
	$(call step,LD) $(call link,fuzz,$(ENGINE_LINK))

$(foreach s,$(ENGINE_SRCS),$(eval $(call object_rule,$s,fuzz)))
$(eval $(call program_rule,selftests/fuzz/device,$(DEVICE_SRCS),-lz -lm $$(TEST_LINK),plain))
$(eval $(call program_rule,selftests/fuzz/server,$(SERVER_FUZZER_SRCS),-lz -lm $$(TEST_LINK),plain))

werror: $(call objects,$(FUZZ_SRCS),werror)

-include $(wildcard build/fuzz/obj/*.d)
