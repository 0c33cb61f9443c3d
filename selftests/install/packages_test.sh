#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Installs the packages in $HBUF_DEBS, and uses them as the manual tells a new
# user to. $HBUF_HEADERS is the kernel's build tree. tools/test/install runs this.
# With $HBUF_PREBUILT, DKMS takes that module instead of compiling one.

# shellcheck source=selftests/install/steps.sh
. "$(dirname -- "$0")/steps.sh"

if [[ $HOSTNAME != hbuf-guest ]]; then
	echo "this changes the system, so it runs only in the guest of 'make test-install'"
	exit 4
fi

PATH=/usr/sbin:/usr/bin:/sbin:/bin
PACKAGES=(hbuf-dkms libhbuf1 libhbuf-dev hbuf-tools python3-hbuf gstreamer1.0-hbuf
	libhbuf-hdf5-dev)
modules=/lib/modules/$(uname -r)

# The guest lies in a chroot, where udevadm would otherwise do nothing.
export SYSTEMD_IGNORE_CHROOT=1 DEBIAN_FRONTEND=noninteractive
export DPKG_ADMINDIR=/run/dpkg

# as USER runs its input in that user's home, with nothing of the checkout in reach.
as()
{
	setpriv --reuid "$1" --regid "$1" --init-groups --reset-env \
		bash -exo pipefail -c "cd; $(cat)" </dev/null
}

# dpkg still knows which packages the host has, but not their files or triggers.
# Under emulation, each reading of those lists would take most of a minute.
lighten_dpkg()
{
	mkdir -p "$DPKG_ADMINDIR"/{info,triggers,updates}
	cp /var/lib/dpkg/status "$DPKG_ADMINDIR"
	cp /var/lib/dpkg/info/format "$DPKG_ADMINDIR/info"
	dpkg-query -W -f "$DPKG_ADMINDIR/info/\${binary:Package}.list\n" | xargs touch
}

# Makes the guest a machine with this one kernel, its headers and udev, and no hbuf.
# Indexing the kernel's other modules would take minutes under emulation.
the_guest_starts_without_hbuf()
{
	rmmod hbuf
	cp "$modules"/modules.{order,builtin,builtin.modinfo} /tmp
	mount -t tmpfs tmpfs /lib/modules
	mkdir -p "$modules" /run/udev
	mv /tmp/modules.{order,builtin,builtin.modinfo} "$modules"
	ln -s "$HBUF_HEADERS" "$modules/build"
	lighten_dpkg
	if [[ ${HBUF_PREBUILT-} ]]; then
		mkdir -p /etc/dkms
		printf 'MAKE[0]=%q\n' "cp ${HBUF_PREBUILT@Q} hbuf.ko" >/etc/dkms/hbuf.conf
	fi
	mount -t tmpfs tmpfs /run/udev
	/lib/systemd/systemd-udevd --daemon &>/dev/null
	refuses "not found" modprobe hbuf
}

the_packages_install()
{
	# A host that is a slim container tells dpkg to leave out manuals and examples.
	dpkg --force-unsafe-io --path-include='/usr/share/*' --install "$HBUF_DEBS"/*.deb
	[[ $(dpkg-query -W -f '${db:Status-Status}\n' "${PACKAGES[@]}" | uniq) == installed ]]
	[[ $(dpkg-query -S /usr/share/man/man1/hbufctl.1.gz) == hbuf-tools:* ]]
}

dkms_has_built_and_signed_the_module()
{
	[[ $(dkms status hbuf) == *": installed" ]]
	[[ $(modinfo -n hbuf) == "$modules"/updates/dkms/hbuf.ko* ]]
	[[ $(modinfo -F signer hbuf) && -s /var/lib/dkms/mok.pub ]]
}

modprobe_gives_the_device_to_the_group()
{
	modprobe hbuf
	udevadm settle
	[[ $(stat -c '%U %G %a' /dev/hbuf) == "root hbuf 660" ]]
	useradd --create-home --user-group --groups hbuf hbuf-member
	useradd --create-home --user-group hbuf-outsider
}

a_user_builds_and_runs_the_samples()
{
	as hbuf-member <<-'EOF'
		cp /usr/share/doc/hbuf/examples/{producer,consumer}.c .
		cc -o producer producer.c $(pkg-config --cflags --libs libhbuf)
		cc -o consumer consumer.c $(pkg-config --cflags --libs libhbuf)
		head -c 3000001 /dev/urandom >input
		./consumer demo.key >output &
		./producer demo.key <input
		wait $!
		cmp input output
	EOF
}

hbufctl_finds_the_holder_and_receives()
{
	as hbuf-member <<-'EOF'
		./producer demo.key <input &
		until hbufctl show >table && grep frames table; do kill -0 $!; sleep 0.2; done
		grep -w "$!" table | grep producer
		hbufctl recv demo.key frames | cmp input
		wait $!
	EOF
}

the_man_pages_are_found()
{
	as hbuf-member <<-'EOF'
		man -w hbufctl.1 libhbuf.3 hbuf.4 hbuf.7
		man hbuf_send | grep "send a private buffer"
	EOF
}

# Importing NumPy is slow under emulation, so one program goes on from the tutorial's.
python_runs_the_tutorial_and_sends_a_batch()
{
	as hbuf-member <<-'EOF'
		sed -n '/code-block:: python/,/^Kill/s/^   //p' /usr/share/doc/hbuf/start/tutorial.rst >try.py
		cat >>try.py <<END
		assert hbuf.__file__.startswith("/usr/lib/python3/dist-packages/")
		print(numpy.fromfile("input", numpy.uint8).sum())
		with hbuf.Pool.create(size="4M") as pool:
		    channel = pool.channel("arrays")
		    batch = pool.batch({"x": ((2, 3), "float32")})
		    batch["x"][:] = 7
		    channel.sender().send(batch)
		    assert next(channel.receiver().batches())["x"].sum() == 42
		    with hbuf.Executor(pool, 1) as executor:
		        assert executor.submit(numpy.full, 3, 14).result().sum() == 42
		END
		./producer demo.key <input &
		until [[ $(hbufctl list) == *demo.key* ]]; do kill -0 $!; sleep 0.2; done
		KEY=demo.key python3 try.py >sums
		(($(head -n -1 sums | paste -sd +) == $(tail -n 1 sums)))
		wait $!
	EOF
}

cxx_keeps_a_vector_in_a_pool()
{
	as hbuf-member <<-'EOF'
		cat >vector.cpp <<END
		#include <hbuf.hpp>
		#include <vector>
		int main()
		{
			hbuf_pool *pool;
			if (hbuf_pool_open(&pool, "vector.key", HBUF_CREATE, nullptr))
				return 2;
			hbuf::memory_resource resource(pool);
			std::pmr::vector<char> bytes(5000, &resource);
			return hbuf_usable_size(pool, bytes.data()) < 5000;
		}
		END
		c++ -o vector vector.cpp $(pkg-config --cflags --libs libhbuf)
		./vector
	EOF
}

# The guest has no interface but this one.
ucx_carries_the_file_to_another_pool()
{
	ip link set lo up
	as hbuf-member <<-'EOF'
		cc -o ucx /usr/share/doc/hbuf/examples/ucx/*.c \
			$(pkg-config --cflags --libs libhbuf) -lucp -lucs
		./ucx recv far.key frames 4791 2>far.log &
		far=$!
		until grep -s listening far.log; do kill -0 $far; sleep 0.2; done
		./producer near.key <input &
		./consumer far.key >output &
		./ucx send near.key frames 4791
		wait $!
		wait $far
		cmp input output
	EOF
}

# Reading all of the host's plugins would take minutes under emulation.
gstreamer_passes_the_file()
{
	as hbuf-member <<-'EOF'
		mkdir plugins
		ln -s "$(pkg-config --variable pluginsdir gstreamer-1.0)"/libgst{hbuf,coreelements}.so plugins
		export GST_PLUGIN_SYSTEM_PATH=$PWD/plugins
		gst-launch-1.0 filesrc location=input blocksize=100000 ! hbufsink pool=gst.key &
		gst-launch-1.0 hbufsrc pool=gst.key ! filesink location=played
		wait $!
		cmp input played
	EOF
}

hdf5_saves_a_buffer()
{
	as hbuf-member <<-'EOF'
		cc -o save /usr/share/doc/hbuf/examples/hdf5/save.c $(pkg-config --cflags --libs hbuf-hdf5)
		./save
		h5dump -d numbers -s 1000000 -c 1 numbers.h5 | grep '(1000000): 1000000'
	EOF
}

a_user_outside_the_group_is_told_why()
{
	refuses "join the group" as hbuf-outsider <<<'hbufctl send -t 60 --wait demo.key c'
}

purging_leaves_nothing()
{
	rmmod hbuf
	dpkg --force-unsafe-io --purge "${PACKAGES[@]}"
	[[ ! $(find "$modules" /var/lib/dkms -name 'hbuf*') ]]
	[[ ! -e /usr/lib/python3/dist-packages/hbuf ]]
}

run_steps the_guest_starts_without_hbuf the_packages_install \
	dkms_has_built_and_signed_the_module modprobe_gives_the_device_to_the_group \
	a_user_builds_and_runs_the_samples hbufctl_finds_the_holder_and_receives \
	the_man_pages_are_found python_runs_the_tutorial_and_sends_a_batch \
	cxx_keeps_a_vector_in_a_pool ucx_carries_the_file_to_another_pool \
	gstreamer_passes_the_file hdf5_saves_a_buffer a_user_outside_the_group_is_told_why \
	purging_leaves_nothing
