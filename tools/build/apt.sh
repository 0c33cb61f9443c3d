# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# The project's dealings with apt. Source common.sh first.

APT_OPTIONS=()

apt_get()
{
	LC_ALL=C apt-get "${APT_OPTIONS[@]}" "$@"
}

apt_cache()
{
	LC_ALL=C apt-cache "${APT_OPTIONS[@]}" "$@"
}

may_install()
{
	[[ ${HBUF_INSTALL-} != 0 ]]
}

as_root()
{
	if ((EUID == 0)); then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		die "this needs root, and there is no sudo. As root, run: $*"
	fi
}

# Runs a command with its output held back, and shows that only on failure.
quietly()
{
	local output

	output=$("$@" 2>&1 </dev/null) && return 0
	printf '%s\n' "$output" >&2
	return 1
}

# A fresh machine has no package lists, and old lists name files that the
# mirror has dropped. Rather than guess at their age, try, then update.
with_apt_lists()
{
	"$@" >/dev/null 2>&1 </dev/null && return 0
	if may_install; then
		say "updating the package lists"
		# One unreachable third-party source fails the update, but not our job.
		(HBUF_REASONS='' quietly as_root apt-get update) || true
	fi
	quietly "$@"
}

# apt_depends PACKAGE REGEX: the direct dependencies whose names match.
apt_depends()
{
	apt_cache depends "$1" | sed -n 's/^ *|\?Depends: //p' |
		grep -E -- "$2"
}

# The address from which this machine gets Debian's main archive.
debian_mirror()
{
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' |
		sed -n 1p | grep .
}

# use_other_apt ARCHITECTURE SUITE... points apt_get and apt_cache at
# those suites of the same mirror, as seen from a machine with nothing installed.
# The lists go in ./apt. The host's own lists, sources and hooks play no part.
use_other_apt()
{
	local dir=$PWD/apt architecture=$1 mirror archive suite

	shift
	with_apt_lists debian_mirror || die "apt is not set up with a mirror of Debian"
	mirror=$(debian_mirror)
	rm -rf "$dir"
	mkdir -p "$dir"/{lists/partial,cache/archives/partial,none}
	touch "$dir/status"
	for suite; do
		archive=$mirror
		[[ $suite == *-security ]] && archive=${mirror%/}-security
		echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $archive $suite main"
	done >"$dir/sources.list"
	cat >"$dir/apt.conf" <<-END
		#clear APT::Update;
		#clear APT::Architectures;
		#clear Acquire::IndexTargets::deb::DEP-11;
		APT::Architecture "$architecture";
		APT::Architectures { "$architecture"; };
		Acquire::Languages "none";
		Debug::NoLocking "true";
		Dir::Cache "$dir/cache";
		Dir::Cache::pkgcache "pkgcache.bin";
		Dir::Etc::SourceList "$dir/sources.list";
		Dir::Etc::SourceParts "$dir/none";
		Dir::Etc::Preferences "$dir/none/preferences";
		Dir::Etc::PreferencesParts "$dir/none";
		Dir::State::Lists "$dir/lists";
		Dir::State::status "$dir/status";
	END
	APT_OPTIONS=(-c "$dir/apt.conf")
	quietly apt_get update --error-on=any || die "could not get the package lists of $*"
}

# Debian 12 has Linux 6.12 among its security updates, which a minimal system does not list.
use_apt_with_linux_6_12()
{
	[[ $(debian_release) == bookworm ]] || return 0
	with_apt_lists apt_cache show linux-source-6.12 2>/dev/null ||
		use_other_apt amd64 bookworm{,-security}
}

# apt_closure PACKAGE... prints them, and all that they need.
apt_closure()
{
	apt_get install --simulate --no-install-recommends "$@" | awk '$1 == "Inst" { print $2 }'
}

# unpack_debs DIRECTORY unpacks, and then removes, the packages in the current one.
unpack_debs()
{
	local deb

	for deb in *.deb; do
		dpkg-deb -x "$deb" "$1"
		rm "$deb"
	done
}

# merge_usr ROOT. Debian 12's packages still divide their files between / and /usr.
merge_usr()
{
	local dir

	for dir in "$1"/{bin,sbin,lib}; do
		[[ -d $dir && ! -L $dir ]] || continue
		cp -aln "$dir" "$1/usr"
		rm -r "$dir"
	done
}
