#!/bin/bash
# SPDX-License-Identifier: MIT
#
# One script of calls on attributes, on Open MPI and on a private table. It is not under ASan,
# since Open MPI does not free all that it has.
#
# Builds: build/selftests/ports/mpi_keyvals
# Packages: mpi

# One process, which starts no daemon and uses no network.
export OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_btl=self OMPI_MCA_pml=ob1 OMPI_MCA_osc=sm

exec "${HBUF_BUILD:-$(dirname -- "$0")/../../build}/selftests/ports/mpi_keyvals"
