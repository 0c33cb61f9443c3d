# SPDX-License-Identifier: MIT
#
# The driver for HDF5, as <tree>/lib/libhbuf_hdf5.a, and the tests that need HDF5 or Open MPI.
# A part of mk/user.mk.
#
# The driver is only an archive, since it has to be linked with the very HDF5 that it was built for.

HDF5_SRCS := $(wildcard bindings/hdf5/*.c)
HDF5_TEST := selftests/ports/hdf5_driver_test.c
HDF5_SAMPLE := samples/hdf5/save.c
MPI_TEST := selftests/ports/mpi_keyvals.c

# Empty where they are not installed. Only these targets need them.
PORTS_FLAGS := $(foreach package,hdf5 ompi-c,$(shell pkg-config --cflags $(package) 2>/dev/null))
PORTS_FLAGS := $(patsubst -I%,-isystem %,$(PORTS_FLAGS)) -Ibindings/hdf5

.PHONY: hdf5
hdf5: build/lib/libhbuf_hdf5.a
	@:
werror: $(call objects,$(HDF5_SRCS) $(HDF5_SAMPLE) $(HDF5_TEST) $(MPI_TEST),werror)

build/lib/libhbuf_hdf5.a: $(call objects,$(HDF5_SRCS),plain)
	$(call step,AR) rm -f $@ && $(AR) rcsD $@ $^

SRCS += $(HDF5_SRCS) $(HDF5_SAMPLE) $(HDF5_TEST) $(MPI_TEST)
$(foreach v,$(VARIANTS), \
	$(eval $(call program_rule,$(HDF5_TEST:.c=),$(HDF5_TEST) $(HDF5_SRCS) $(HELPER_SRCS), \
		-lz -lm $$(TEST_LINK) $$(shell pkg-config --libs hdf5),$v)) \
	$(eval $(call program_rule,$(MPI_TEST:.c=),$(MPI_TEST) $(HELPER_SRCS), \
		-lz -lm $$(TEST_LINK) $$(shell pkg-config --libs ompi-c),$v)))
