# SPDX-License-Identifier: MIT
#
# Compiles and links everything in userspace. Run it through tools/build/user,
# which holds the lock.
#
# Each variant is a whole tree of lib/, samples/, selftests/ and obj/. The plain
# one is build/ itself, and the others are build/<variant>/.

VARIANTS := plain asan tsan werror

flags.asan := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# GCC warns that TSan cannot follow a fence.
flags.tsan := -fsanitize=thread -Wno-tsan
flags.werror := -Werror

include mk/variants.mk

CFLAGS ?= -O2 -g
BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
	-Wall -Wextra -Wno-unused-parameter -Wno-sign-compare -fPIC -pthread
CODE_FLAGS := -fno-semantic-interposition -fno-plt
API_FLAGS := -Iulib/include -Iinclude/uapi
SHIM_FLAGS := -Iulib/shim/include -Iinclude/uapi -Ikmod -Iulib/include -fno-strict-aliasing
TEST_FLAGS := -Iselftests $(addprefix -isystem ,$(HARNESS))
# See selftests/helpers/lanes.h.
TEST_LINK := -Wl,--wrap=hbl_call

SONAME := libhbuf.so.1
VERSION_SCRIPT := ulib/libhbuf.map

CORE_SRCS := ulib/shim/shim.c $(wildcard kmod/core/*/*.c)
LIB_SRCS := $(sort $(CORE_SRCS) $(wildcard ulib/*/*.c ulib/backend/*/*.c))
SAMPLE_SRCS := $(wildcard samples/*.c)
DEMO_SRCS := $(wildcard samples/demo/*.c)
CAMERA_SRCS := $(wildcard samples/camera/*.c)
# The compiler gives a path only for a library that it can find.
UCX_SRCS := $(if $(filter /%,$(shell $(CC) -print-file-name=libucp.so)),$(wildcard samples/ucx/*.c))
HELPER_SRCS := $(wildcard selftests/helpers/*.c)
TEST_SRCS := $(wildcard $(patsubst %,selftests/%/*_test.c,api/* core kernel/* server))
TEST_SRCS += selftests/runner/harness_leaks.c
FUZZ_SRCS := $(wildcard selftests/fuzz/*.c)
ENGINE_FUZZER_SRCS := $(addprefix selftests/fuzz/,engine.c books.c host.c)
SRCS := $(LIB_SRCS) $(SAMPLE_SRCS) $(DEMO_SRCS) $(CAMERA_SRCS) $(HELPER_SRCS) $(TEST_SRCS)
SRCS += $(FUZZ_SRCS)
SRCS += $(UCX_SRCS)

SHIMMED := $(CORE_SRCS) ulib/backend/embedded/% server/% selftests/core/% $(ENGINE_FUZZER_SRCS)

# $(call source_flags,SOURCE,VARIANT)
source_flags = $(BASE_FLAGS) \
	$(if $(filter $(SHIMMED),$1),$(SHIM_FLAGS),$(API_FLAGS)) \
	$(if $(filter ulib/% server/% bindings/% selftests/%,$1),-Iulib) \
	$(if $(filter bindings/python/%,$1),$(PYTHON_FLAGS)) \
	$(if $(filter bindings/gstreamer/% selftests/gstreamer/%,$1),$(GST_FLAGS)) \
	$(if $(filter bindings/hdf5/% samples/hdf5/% selftests/ports/%,$1),$(PORTS_FLAGS)) \
	$(if $(filter selftests/%,$1),$(TEST_FLAGS) $(test_flags.$2))

# $(call compiler,VARIANT)
compiler = $(or $(cc.$1),$(CC))

# $(call tree,VARIANT)
tree = build$(addprefix /,$(filter-out plain,$1))

# $(call objects,SOURCES,VARIANT). An archive knows its members by base name
# alone, so that name spells out the whole path.
objects = $(patsubst %.c,$(call tree,$2)/obj/%.o,$(subst /,-,$1))

# What is linked. Each takes a variant.
libraries = $(if $(LIB_SRCS),$(addprefix $(call tree,$1)/lib/,libhbuf.a libhbuf.so))
samples = $(addprefix $(call tree,$1)/,$(SAMPLE_SRCS:.c=) $(if $(DEMO_SRCS),samples/demo) \
	$(if $(CAMERA_SRCS),samples/camera) $(if $(UCX_SRCS),samples/ucx))
selftests = $(addprefix $(call tree,$1)/,$(TEST_SRCS:.c=))

# $(call step,LABEL) starts a recipe's line.
ifeq ($(HBUF_V),1)
step = mkdir -p $(@D) &&
else
step = @printf '  %-7s %s\n' $1 $@ && mkdir -p $(@D) &&
endif

# A guest may be about to run the old file, so the new one arrives whole.
link = $(call compiler,$1) $(CFLAGS) $(flags.$1) -pthread $(LDFLAGS) -o $@.new \
	$(filter %.o %.a,$^) $2 $(LDLIBS) && mv $@.new $@

.PHONY: lib samples selftests werror source-flags FORCE
.DELETE_ON_ERROR:

lib: $(call libraries,plain)
samples: $(call samples,plain)
selftests: $(call selftests,plain)
werror: $(call libraries,werror) $(call samples,werror) $(call selftests,werror)

# With a recipe, make keeps quiet when there is nothing to do.
lib samples selftests werror:
	@:

# The released programs that selftests/compat/ runs.
.PHONY: release
release:
	@tools/build/release

# For clang-tidy: a line for each source, with its name and then its flags.
source-flags:
	@:$(foreach src,$(SRCS),$(info $(src) $(call source_flags,$(src),plain)))

# These two change only when their text does. They bring a rebuild when the
# flags change, and a new link when a source goes away.
build/obj/flags: export TEXT = $(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(LDLIBS)
build/obj/sources: export TEXT = $(LIB_SRCS) $(DEMO_SRCS) $(CAMERA_SRCS) $(HELPER_SRCS)
build/obj/flags build/obj/sources: FORCE
	@mkdir -p $(@D) && printenv TEXT | cmp -s - $@ || printenv TEXT >$@

# $(call object_rule,SOURCE,VARIANT)
define object_rule
$(call objects,$1,$2): $1 mk/user.mk build/obj/flags
	$$(call step,CC) $(call compiler,$2) $(call source_flags,$1,$2) $(CODE_FLAGS) \
		$$(CPPFLAGS) $$(CFLAGS) $$(flags.$2) -MMD -MP -c -o $$@ $1
endef

# $(call program_rule,NAME,SOURCES,LIBRARIES,VARIANT)
define program_rule
$(call tree,$4)/$1: $(call objects,$2,$4) $(call tree,$4)/lib/libhbuf.a
	$$(call step,LD) $$(call link,$4,-luring $3)
endef

# $(call library_rules,VARIANT,TREE)
define library_rules
$2/lib/libhbuf.a: $(call objects,$(LIB_SRCS),$1) build/obj/sources
	$$(call step,AR) rm -f $$@ && $$(AR) rcsD $$@ $$(filter %.o,$$^)

$2/lib/$(SONAME): $(call objects,$(LIB_SRCS),$1) build/obj/sources $(VERSION_SCRIPT)
	$$(call step,LD) $$(call link,$1,$$(SHARED_FLAGS) -luring)

$2/lib/libhbuf.so: $2/lib/$(SONAME)
	$$(call step,LN) ln -sf $(SONAME) $$@

-include $(wildcard $2/obj/*.d)
endef

# Threads and fork() call back into the library, so dlclose() must leave it loaded.
SHARED_FLAGS := -shared -Wl,-soname,$(SONAME),--version-script,$(VERSION_SCRIPT),-z,defs,-z,nodelete

include mk/server.mk
include mk/python.mk
include mk/ctl.mk
include mk/gst.mk
include mk/ports.mk

$(foreach v,$(VARIANTS), \
	$(eval $(call library_rules,$v,$(call tree,$v))) \
	$(eval $(call program_rule,samples/demo,$(DEMO_SRCS),-lz,$v)) \
	$(eval $(call program_rule,samples/camera,$(CAMERA_SRCS),-lz,$v)) \
	$(eval $(call program_rule,samples/ucx,$(UCX_SRCS),-lucp -lucs,$v)) \
	$(foreach s,$(SRCS),$(eval $(call object_rule,$s,$v))) \
	$(foreach s,$(SAMPLE_SRCS),$(eval $(call program_rule,$(s:.c=),$s,,$v))) \
	$(foreach s,$(TEST_SRCS),$(eval $(call program_rule,$(s:.c=),$s $(HELPER_SRCS), \
		-lz -lm $$(TEST_LINK) $$(test_link.$v),$v))))

include mk/fuzz.mk
