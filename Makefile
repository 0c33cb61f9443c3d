# SPDX-License-Identifier: MIT
#
# The project's commands. mk/user.mk compiles userspace, Kbuild the module, and
# tools/ does the rest.

define HELP
make                       the library, hbufctl, the samples, and the module if
                           this kernel's headers are installed
make lib | samples | selftests
make ctl                   hbufctl, in build/bin/
make python                the Python package, in build/python/
make gst                   the GStreamer plugin, in build/gstreamer/
make hdf5                  the driver for HDF5, in build/lib/
make module [KERNEL=name | KDIR=path]
make demo [FILE=path] [KERNEL=name|path|server]
                           run the demo pipeline on a file
make test [KERNEL=name|path|native|server|all] [SUITE=name] [QUICK=1]
make coverage              how much of the core and the library the tests reach
make fuzz [FUZZER=engine|device|server] [DURATION=seconds] [SEED=number]
make stress [KILLS=number] [KERNEL=name|server]
                           kill workers at random, 10,000 times
make vm [KERNEL=name|path] [MACHINE=iommu] [CMD='command']
make bench [CASE=prefix]   measure hbuf beside its peers
make test-torch | bench-python
                           test the loader for PyTorch; measure the Python package
make install [PREFIX=/usr/local] [DESTDIR=path]
make deb                   Debian packages, in build/
make docs                  the manual and the man pages, in build/
make test-install [FROM=clone|checkout] [QUICK=1]
make lint | format | clean

V=1 shows more. Documentation/testing.rst has the other variables.
endef

# These are text, and reach the scripts in the environment as HBUF_<name>.
# Neither make nor a shell may expand them on the way, here or in a sub-make.
SETTINGS := ACCEL CASE CMD FILE JOBS KDIR KERNEL KERNEL_ARGS MACHINE QEMU_ARGS SUITE TIMEOUT V
SETTINGS += DURATION FUZZER KILLS QUICK SEED
ifndef SEED
SEED := $(value HBUF_SEED)
endif
SETTINGS += DESTDIR FROM KERNEL_DOC LIBDIR PARTS PREFIX PYTHONDIR
$(foreach name,$(SETTINGS),$(eval export HBUF_$(name) := $$(value $(name))))
unexport $(SETTINGS)
MAKEOVERRIDES :=

MAKEFLAGS += --no-builtin-rules --no-print-directory

.PHONY: all lib samples selftests python module demo test coverage bench vm lint format clean help
.PHONY: install deb docs test-install
.NOTPARALLEL:

all:
	@tools/build/user lib ctl samples
	@tools/build/module --if-possible --output build/hbuf.ko

lib samples selftests:
	@tools/build/user $@

.PHONY: ctl
ctl:
	@tools/build/need-packages build
	@tools/build/user ctl

python:
	@tools/build/need-packages build python
	@tools/build/user python

.PHONY: gst hdf5
gst:
	@tools/build/need-packages build gst
	@tools/build/user gst

hdf5:
	@tools/build/need-packages build hdf5
	@tools/build/user lib hdf5

.PHONY: test-torch bench-python
test-torch:
	@tools/test/torch

bench-python:
	@tools/bench/run-python

module:
	@tools/build/module --output build/hbuf.ko

demo:
	@tools/demo

test:
	@tools/test/run

coverage:
	@tools/test/coverage

.PHONY: fuzz stress
fuzz stress:
	@tools/test/$@

bench:
	@tools/bench/run

vm:
	@tools/build/need-packages build module vm
	@tools/build/user $(if $(filter arm64,$(value KERNEL)),programs-arm64,lib ctl samples)
	@tools/vm/run

install deb:
	@tools/package/$@

docs:
	@tools/build/docs

test-install:
	@tools/test/install

lint:
	@tools/lint/run

format:
	@tools/lint/run format

clean:
	rm -rf build

help:
	@:$(info $(HELP))
