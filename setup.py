# SPDX-License-Identifier: MIT
"""The Python package, for pip. It needs only a C compiler and Python's headers."""

import os
import re
from glob import glob
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# These follow mk/user.mk. The package uses nothing of io_uring, and so needs no liburing.
FLAGS = ["-std=gnu11", "-D_GNU_SOURCE", "-D_FILE_OFFSET_BITS=64", "-pthread", "-O2",
         "-fvisibility=hidden", "-fno-strict-aliasing", "-Wno-sign-compare"]
INCLUDES = ["ulib/include", "include/uapi", "ulib"]
SHIM_INCLUDES = ["ulib/shim/include", "kmod", *INCLUDES]
WORK = "build/pip"


def sources(*patterns: str) -> list[str]:
    return sorted(name for pattern in patterns for name in glob(pattern))


CORE = sources("ulib/shim/*.c", "kmod/core/*/*.c")
EMBEDDED = sources("ulib/backend/embedded/*.c")
SERVER = sources("server/*.c", "ulib/backend/server/packet.c")
LIBRARY = [name for name in sources("ulib/*/*.c", "ulib/backend/*/*.c")
           if name not in CORE + EMBEDDED and not name.startswith(("ulib/uring/", "ulib/file/"))]


class BuildWithServer(build_ext):
    def compile_over_shim(self, names: list[str]) -> list[str]:
        return self.compiler.compile(names, output_dir=self.build_temp,
                                     include_dirs=SHIM_INCLUDES, extra_postargs=FLAGS)

    def build_extension(self, ext: Extension) -> None:
        core = self.compile_over_shim(CORE)
        self.compiler.link_executable(
            core + self.compile_over_shim(SERVER), "hbuf-server", extra_postargs=["-pthread"],
            output_dir=os.path.dirname(self.get_ext_fullpath(ext.name)))
        ext.extra_objects = core + self.compile_over_shim(EMBEDDED)
        super().build_extension(ext)


def version() -> str:
    header = Path("ulib/include/hbuf/version.h").read_text(encoding="utf-8")
    return ".".join(re.findall(r"^#define HBUF_VERSION_[A-Z]+ (\d+)$", header, flags=re.M))


os.makedirs(WORK, exist_ok=True)
setup(
    version=version(),
    package_dir={"": "bindings/python"},
    packages=["hbuf"],
    package_data={"hbuf": ["*.pyi", "py.typed"]},
    license_files=["LICENSES/MIT.txt"],
    ext_modules=[Extension(
        "hbuf._native", sources("bindings/python/native/*.c") + LIBRARY, include_dirs=INCLUDES,
        extra_compile_args=FLAGS, extra_link_args=["-pthread", "-Wl,-z,nodelete"],
        py_limited_api=True)],
    cmdclass={"build_ext": BuildWithServer},
    options={"build": {"build_base": WORK, "force": True}, "egg_info": {"egg_base": WORK},
             "bdist_wheel": {"py_limited_api": "cp311"}},
)
