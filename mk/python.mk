# SPDX-License-Identifier: MIT
#
# The Python package, as <tree>/python/hbuf/. A part of mk/user.mk.
#
# The extension keeps to Python's stable ABI and has the library linked in, and the server
# lies beside it. So the directory can be copied to wherever any Python from 3.11 on will find it.

PYTHON_SRCS := $(wildcard bindings/python/native/*.c)
PYTHON_FILES := $(wildcard $(addprefix bindings/python/hbuf/,*.py *.pyi py.typed))
PYTHON_FILES := $(PYTHON_FILES:bindings/%=%)
PYTHON_INCLUDE ?= $(dir $(lastword $(sort $(wildcard /usr/include/python3*/Python.h))))
PYTHON_FLAGS := $(addprefix -isystem ,$(PYTHON_INCLUDE)) -fvisibility=hidden
EXTENSION_FLAGS := -shared -Wl,--exclude-libs,ALL,-z,nodelete -luring

# $(call python_package,VARIANT)
python_package = $(addprefix $(call tree,$1)/,$(PYTHON_FILES) python/hbuf/_native.abi3.so \
	python/hbuf/hbuf-server)

.PHONY: python python-asan
python: $(call python_package,plain)
python-asan: $(call python_package,asan)
werror: $(call python_package,werror)
python python-asan:
	@:

# $(call python_rules,VARIANT,TREE)
define python_rules
$2/python/hbuf/_native.abi3.so: $(call objects,$(PYTHON_SRCS),$1) $2/lib/libhbuf.a
	$$(call step,LD) $$(call link,$1,$$(EXTENSION_FLAGS))

$2/python/hbuf/hbuf-server: $(call server,$1)
	@mkdir -p $$(@D) && cp --remove-destination $$< $$@

$(addprefix $2/,$(PYTHON_FILES)): $2/%: bindings/%
	@mkdir -p $$(@D) && cp $$< $$@
endef

SRCS += $(PYTHON_SRCS)
$(foreach v,$(VARIANTS),$(eval $(call python_rules,$v,$(call tree,$v))))
