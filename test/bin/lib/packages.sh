# shellcheck shell=bash
# Finding out what is missing, and getting it from Debian.  A command calls the
# need_* functions and then install_packages.

# Debian's modules are installed for this interpreter, whatever is on the PATH.
python=/usr/bin/python3
missing_packages=()

# need PACKAGE CHECK...: asks for PACKAGE unless the command CHECK succeeds.
need() {
	"${@:2}" &>/dev/null || missing_packages+=("$1")
}

need_programs() {
	local program
	for program; do
		need "$program" have "$program"
	done
}

need_python_modules() {
	local module
	for module; do
		need "python3-$module" "$python" -c "import $module"
	done
}

# Prints the major version that Debian's packages should have: that of
# PG_CONFIG if it is Debian's, else the default, or nothing if apt cannot say.
debian_version() {
	if [[ $("$PG_CONFIG" --bindir 2>/dev/null) =~ ^/usr/lib/postgresql/([0-9]+)/bin$ ]]; then
		echo "${BASH_REMATCH[1]}"
	else
		LC_ALL=C apt-cache depends postgresql 2>/dev/null |
			sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p' || true
	fi
}

# installed OPTION FILE: is FILE in the directory that pg_config gives for OPTION?
installed() {
	local directory
	directory=$("$PG_CONFIG" "$1") && [[ -e $directory/$2 ]]
}

need_headers() {
	local version
	[[ $PG_CONFIG == pg_config ]] || have "$PG_CONFIG" || die "PG_CONFIG \"$PG_CONFIG\" does not exist"
	need_programs make gcc
	need libc6-dev gcc -E -include stdio.h -x c /dev/null
	[[ $OSTYPE != linux* ]] || need libseccomp-dev gcc -E -include seccomp.h -x c /dev/null
	need libpq-dev installed --includedir libpq-fe.h
	installed --includedir-server postgres.h 2>/dev/null && return
	version=$(debian_version)
	missing_packages+=("postgresql-server-dev-${version:-all}")
}

need_server() {
	local version
	need_headers
	installed --bindir postgres 2>/dev/null && return
	version=$(debian_version)
	missing_packages+=("postgresql${version:+-$version}")
}

# pgTAP is plain SQL, so a server without it can borrow that of any other.
need_pgtap() {
	local version others=(/usr/share/postgresql/*/extension/pgtap.control)
	installed --sharedir extension/pgtap.control 2>/dev/null && return
	((${#others[@]} == 0)) || return 0
	version=$(debian_version)
	missing_packages+=("postgresql${version:+-$version}-pgtap")
}

# The server's package creates a cluster and starts all that it finds.  dpkg is
# given a PATH on which the commands for that do nothing, which unlike
# createcluster.conf and policy-rc.d leaves no configuration to put back.
dpkg_path() {
	local program
	mkdir -p "$scratch/inert"
	for program in pg_createcluster invoke-rc.d deb-systemd-invoke; do
		install -m 755 <(echo '#!/bin/sh') "$scratch/inert/$program"
	done
	echo "$scratch/inert:/usr/sbin:/usr/bin:/sbin:/bin"
}

install_packages() {
	local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)

	((${#missing_packages[@]} > 0)) || return 0
	have apt-get || die "install this system's equivalents of the Debian packages ${missing_packages[*]}"
	if ((EUID != 0)); then
		sudo -n true 2>/dev/null || die "some packages are missing. Install them with:
  sudo apt-get update && sudo apt-get install --no-install-recommends ${missing_packages[*]}"
		apt=(sudo -n "${apt[@]}")
	fi

	note "Installing Debian packages: ${missing_packages[*]}"
	quietly "${apt[@]}" update || note "Going on with the package lists as they are."
	quietly "${apt[@]}" -o "DPkg::Path=$(dpkg_path)" install --no-install-recommends "${missing_packages[@]}" ||
		die "could not install ${missing_packages[*]}"
	missing_packages=()
}

# install_extension PACKAGE EXTENSION: adds one to the server, if that is Debian's.
install_extension() {
	[[ $("$PG_CONFIG" --bindir) == /usr/lib/postgresql/* ]] || return 0
	need "postgresql-$(debian_version)-$1" installed --sharedir "extension/$2.control"
	install_packages
}
