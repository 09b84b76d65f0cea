# shellcheck shell=bash
# Building outside the source tree, in one directory for each server and set of
# flags, so that builds neither disturb each other nor start from nothing.

# Makes PG_CONFIG absolute, since make runs elsewhere and the PATH will change.
resolve_pg_config() {
	PG_CONFIG=$(realpath -s "$(command -v "$PG_CONFIG")")
	[[ $PG_CONFIG$("$PG_CONFIG" --pgxs) != *[[:space:]]* ]] ||
		die "PGXS cannot use a PostgreSQL with a space in its path: \"$PG_CONFIG\""
}

# Prints a makefile that includes ours and adapts it to the compiler at hand.
# A server built elsewhere may name a compiler, warning or header that is not here.
adapted_makefile() {
	local compiler flag flags
	read -ra compiler <<<"${CC:-$("$PG_CONFIG" --cc)}"
	[[ -n ${CC:-} ]] || have "${compiler[0]}" || compiler=(gcc)

	echo "include Makefile"
	echo "\$(OBJS) \$(LINT_OBJS) \$(COMMAND_OBJS): Makefile"
	echo "CC = ${compiler[*]}"
	read -ra flags <<<"$("$PG_CONFIG" --cflags)"
	for flag in "${flags[@]}"; do
		[[ $flag != -W* ]] || "${compiler[@]}" -Wall -Werror "$flag" -E -x c /dev/null &>/dev/null ||
			echo "override CFLAGS := \$(filter-out $flag,\$(CFLAGS))"
	done
	mkdir -p shims
	echo '#include <locale.h>' >shims/xlocale.h
	echo "override CPPFLAGS += -idirafter shims"
}

# Mirrors the sources into the current directory as symbolic links.
link_sources() {
	local file
	find . -type l -delete
	while IFS= read -r file; do
		[[ $file != */* || -d ${file%/*} ]] || mkdir -p "${file%/*}"
		ln -s "$root/$file" "$file"
	done < <(cd "$root" && find Makefile ./*.control sql src -type f ! -name '*.[od]' ! -name idemkey | sed 's,^\./,,')
}

# Sets $build to the directory for this build, and leaves a private copy of the
# built tree in $tree for make to be run in.
build_extension() {
	local key
	resolve_pg_config
	key=$({ "$PG_CONFIG" && echo "$root ${CC:-} ${COPT:-}"; } | sha256sum)
	build=$(realpath -m "${IDEMKEY_BUILD_DIR:-$root/.build}/${key:0:12}")
	tree=$scratch/tree

	note "Building for $("$PG_CONFIG" --version)"
	mkdir -p "$build/tree"
	(
		flock 9
		cd "$build/tree"
		link_sources
		if [[ ! -e GNUmakefile ]]; then
			adapted_makefile >GNUmakefile.new
			mv GNUmakefile.new GNUmakefile
		fi
		make -k -s -j"$(nproc)" >&2 || die "the build failed"
		cp -aL . "$tree"
	) 9>"$build/lock"
}
