# shellcheck shell=bash
# A newer Rails than the system's, from Debian 13.  It is plain Ruby, so the system's Ruby runs it.

source "$root/test/bin/lib/conda.sh"

rails_packages=(ruby-{activesupport,activemodel,activerecord,activejob,actionpack,actionview,railties}
	ruby-{concurrent,connection-pool,globalid,rails-html-sanitizer,loofah,useragent,zeitwerk})

# Downloads and unpacks the packages, with package lists that are not the system's.
unpack_rails() {
	local work=$scratch/apt mirror package apt

	# shellcheck disable=SC2016 # the variable is apt's
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	mkdir -p "$work/lists/partial"
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$work/sources.list"
	apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
		-o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Dir::State::status=/dev/null)

	note "Installing Rails from Debian 13 in $1"
	(cd "$work" && quietly "${apt[@]}" update && quietly "${apt[@]}" download "${rails_packages[@]}") ||
		die "could not download ${rails_packages[*]}"
	for package in "$work"/*.deb; do
		dpkg-deb --extract "$package" "$work/unpacked"
	done
	rm -rf "$1"
	mv "$work/unpacked" "$1"
}

# Prints the RUBYLIB that loads that Rails.
provide_rails() {
	local home libraries
	home=$(tools_directory)/rails || exit
	if [[ $(cat "$home/packages" 2>/dev/null) != "${rails_packages[*]}" ]]; then
		unpack_rails "$home"
		echo "${rails_packages[*]}" >"$home/packages"
	fi
	libraries=("$home"/usr/share/rubygems-integration/all/gems/*/lib{,/concurrent-ruby} "$home/usr/lib/ruby/vendor_ruby")
	(IFS=: && echo "${libraries[*]}")
}
