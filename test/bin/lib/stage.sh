# shellcheck shell=bash
# Making a PostgreSQL installation that has the extension, without changing the
# real one.  PostgreSQL finds its share and lib directories relative to its
# programs, so copies of those under DESTDIR see what was installed there.

# overlay FROM TO: links into TO whatever FROM has and TO lacks.
overlay() {
	local entry links=()
	mkdir -p "$2"
	for entry in "$1"/*; do
		if [[ -d $2/${entry##*/} && ! -L $2/${entry##*/} ]]; then
			overlay "$entry" "$2/${entry##*/}"
		elif [[ ! -e $2/${entry##*/} ]]; then
			links+=("$entry")
		fi
	done
	((${#links[@]} == 0)) || ln -s "${links[@]}" "$2"
}

# complete_copy DESTDIR: adds the PostgreSQL of $bindir, and points $bindir there.
complete_copy() {
	local stage=$1 option directory
	for option in --sharedir --pkglibdir; do
		directory=$("$PG_CONFIG" "$option")
		overlay "$directory" "$stage$directory"
	done

	# A link would not do: the programs follow it to find where they are.
	mkdir -p "$stage$bindir"
	cp "$bindir"/{postgres,initdb,psql,pgbench,pg_*} "$stage$bindir"
	bindir=$stage$bindir
	[[ $("$bindir/pg_config" --sharedir 2>/dev/null) -ef $stage$("$PG_CONFIG" --sharedir) ]] ||
		die "this PostgreSQL cannot be moved. If it is a throwaway one, set IDEMKEY_IN_PLACE=1 to install into it."
}

# add_extras DESTDIR: links in the extensions that "make install DESTDIR=$IDEMKEY_EXTRAS" installed.
add_extras() {
	[[ -d $IDEMKEY_EXTRAS$("$PG_CONFIG" --sharedir)/extension ]] ||
		die "IDEMKEY_EXTRAS has no extension for $("$PG_CONFIG" --version)"
	mkdir -p "$1"
	cp -rs "$(realpath "$IDEMKEY_EXTRAS")/." "$1"
}

install_in_copy() {
	[[ -z ${IDEMKEY_EXTRAS:-} ]] || add_extras "$scratch/stage"
	quietly make -C "$tree" install DESTDIR="$scratch/stage"
	complete_copy "$scratch/stage"
}

install_in_place() {
	[[ $bindir != /usr/* ]] || die "IDEMKEY_IN_PLACE is for throwaway installations, not $bindir"
	[[ -z ${IDEMKEY_EXTRAS:-} ]] || die "IDEMKEY_EXTRAS needs a copy of PostgreSQL, and IDEMKEY_IN_PLACE makes none"

	# Held until we exit, or another run could replace the library under us.
	exec 8<"$bindir"
	flock -n 8 || {
		note "Waiting for another run that uses $bindir"
		flock 8
	}
	quietly make -C "$tree" install
}

# staged_make GOAL: installs or uninstalls the extension in the PostgreSQL of $bindir.
staged_make() {
	quietly make -C "$tree" "$1" DESTDIR="${bindir%"$("$PG_CONFIG" --bindir)"}"
}

# Builds and installs the extension.  Sets $bindir to the programs that can see
# it, and puts them first on the PATH.
stage_extension() {
	[[ ! -v IDEMKEY_SANITIZE ]] || sanitize_build
	build_extension
	bindir=$("$PG_CONFIG" --bindir)
	if [[ ${IDEMKEY_IN_PLACE:-} == 1 ]]; then
		install_in_place
	else
		install_in_copy
	fi
	[[ ! -v IDEMKEY_SANITIZE ]] || sanitize_server
	[[ ${IDEMKEY_EDITION:-} != portable ]] || staged_make uninstall
	PATH=$bindir:$PATH
}

# Lends Debian's pgTAP to a staged server that has none.
stage_pgtap() {
	local extensions others=(/usr/share/postgresql/*/extension/pgtap.control)
	extensions=$("$bindir/pg_config" --sharedir)/extension
	[[ -e $extensions/pgtap.control ]] || cp "${others[-1]%.control}"{.control,--*.sql} "$extensions"
}
