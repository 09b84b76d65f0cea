# shellcheck shell=bash
# What Debian lacks, from conda-forge.

# Prints where installed tools are kept.  Environments cannot be moved, and the
# checkout may be closed to the user that runs the servers.
tools_directory() {
	local parent=${IDEMKEY_SERVERS:-/var/tmp/idemkey-servers-$EUID}

	mkdir -p "$parent"
	[[ -O $parent && ! -L $parent ]] ||
		die "$parent is not a directory of this user's: set IDEMKEY_SERVERS to one"
	echo "$parent"
}

# provide_environment NAME PROGRAM PACKAGE...: prints the path of the program.
provide_environment() {
	local parent
	parent=$(tools_directory) || exit
	if [[ ! -e $parent/$1/conda-meta/history || ! -x $parent/$1/bin/$2 ]]; then
		have micromamba || die "micromamba, which installs ${*:3}, is not on the PATH"
		note "Installing ${*:3} in $parent"
		quietly micromamba create --yes --prefix "$parent/$1" --override-channels --channel conda-forge "${@:3}" ||
			die "could not install ${*:3}"
	fi
	echo "$parent/$1/bin/$2"
}

# provide_version MAJOR: prints the path of that PostgreSQL's pg_config.
provide_version() {
	provide_environment "pg$1" pg_config "postgresql=$1"
}
