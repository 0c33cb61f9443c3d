# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # tap.sh sets $work and $out
#
# For the scripts that check a model with Spin, after tap.sh. Each sets $model
# to the path of the one in question, and $optimise if its searches are long.

# search [MACRO | VARIABLE=VALUE]... The variables are the verifier's whole
# environment. It is compiled once for each model and list of macros.
search()
(
	local macros=() variables=() word dir

	for word; do
		if [[ $word == *=* ]]; then
			variables+=("$word")
		else
			macros+=("-D$word")
		fi
	done
	dir=$work/${model##*/}${macros[*]}
	mkdir -p "$dir" && cd "$dir" || exit
	if [[ ! -x pan ]]; then
		# Spin gives its own command lines to a shell, so it gets no path.
		cp "${model%/*}"/*.pml . && spin "${macros[@]}" -a "${model##*/}" &&
			"${CC:-cc}" -w "${optimise--O0}" -DSAFETY -DVECTORSZ=2048 -o pan pan.c || exit
	fi
	env -i "${variables[@]}" ./pan -n -m100000 -w22
) &>"$out"

# holds [MACRO | VARIABLE=VALUE]...
holds()
{
	search "$@" && says 'errors: 0' && ! says 'too small' && ! says 'not completed'
}

# breaks PROPERTY [MACRO | VARIABLE=VALUE]...
breaks()
{
	search "${@:2}" && says "assertion violated $1 "
}
