# SPDX-License-Identifier: MIT
#
# The variants for other architectures, and for coverage. A part of mk/user.mk.
#
# tools/build/user finds LIBRARIES_<architecture>, with their liburing and zlib,
# and USERLAND_arm64, with all that an arm64 guest has.

VARIANTS += 32bit arm64 arm64-guest gcov

# gcc-multilib would supply asm/, but it cannot be installed beside a cross-compiler.
flags.32bit := -m32 -idirafter /usr/include/x86_64-linux-gnu -L$(LIBRARIES_i386)
# GCC notes that it once aligned 64-bit atomics differently. No public struct has one.
flags.32bit += -Wno-psabi

# For qemu-user, which has no module.
cc.arm64 := aarch64-linux-gnu-gcc-12
flags.arm64 := -Werror -L$(LIBRARIES_arm64)

arm64_libraries := $(USERLAND_arm64)/usr/lib/aarch64-linux-gnu
cc.arm64-guest := $(cc.arm64)
flags.arm64-guest := -Werror -idirafter $(USERLAND_arm64)/usr/include
flags.arm64-guest += -L$(arm64_libraries) -Wl,-rpath-link,$(arm64_libraries)

# Optimising would merge lines. Tests end by _exit(), which writes no counts.
flags.gcov := -Og --coverage -fprofile-update=atomic
test_flags.gcov := -DCOVERAGE
test_link.gcov := -Wl,--wrap=_exit
