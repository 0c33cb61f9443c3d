# SPDX-License-Identifier: MIT
#
# The GStreamer plugin, as <tree>/gstreamer/libgsthbuf.so. A part of mk/user.mk.

GST_SRCS := $(wildcard bindings/gstreamer/*.c)
GST_TEST_SRCS := $(wildcard selftests/gstreamer/*_test.c)
GST_MODULES := $(addprefix gstreamer-,base-1.0 video-1.0 allocators-1.0)

# Empty where GStreamer is not installed. Only these targets need it.
GST_FLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(GST_MODULES) 2>/dev/null))
GST_FLAGS += -fvisibility=hidden
GST_LIBS = $(shell pkg-config --libs $(GST_MODULES))
PLUGIN_FLAGS := -shared -Wl,--exclude-libs,ALL,-z,nodelete,-z,defs -luring

.PHONY: gst gst-asan
gst: build/gstreamer/libgsthbuf.so
gst-asan: build/asan/gstreamer/libgsthbuf.so
werror: $(call objects,$(GST_SRCS) $(GST_TEST_SRCS),werror)
gst gst-asan:
	@:

# $(call gst_rules,VARIANT,TREE)
define gst_rules
$2/gstreamer/libgsthbuf.so: $(call objects,$(GST_SRCS),$1) $2/lib/libhbuf.a
	$$(call step,LD) $$(call link,$1,$$(PLUGIN_FLAGS) $$(GST_LIBS))
endef

SRCS += $(GST_SRCS) $(GST_TEST_SRCS)
$(foreach v,$(VARIANTS),$(eval $(call gst_rules,$v,$(call tree,$v))) \
	$(foreach s,$(GST_TEST_SRCS),$(eval $(call program_rule,$(s:.c=),$s $(HELPER_SRCS), \
		-lz -lm $$(TEST_LINK) -lgstcheck-1.0 $$(GST_LIBS),$v))))
