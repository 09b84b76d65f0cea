# shellcheck shell=bash
# The test suites.  Each suite_NAME takes the names of tests, or none for all,
# and reports through tally.

passed=0
failed=()

# tally SUITE PASSED [FAILED_NAME...]
tally() {
	local suite=$1 name
	passed=$((passed + $2))
	(($2 > 0 || $# > 2)) || set -- "$suite" 0 "it ran no test"
	for name in "${@:3}"; do
		failed+=("$suite: $name")
	done
}

# Ends the command.  The failures come last, where a long log is read first.
report_totals() {
	echo
	((${#failed[@]} == 0)) || printf 'FAILED %s\n' "${failed[@]}"
	printf '%d passed, %d failed\n' "$passed" "${#failed[@]}"
	exit $((${#failed[@]} > 0))
}

count_lines() {
	grep -Ec "$1" "$2" || true
}

# Drops what pg_regress says of its own set-up, and of files that will be gone.
without_chatter() {
	grep --line-buffered -Ev -e '^(=====|make:|$)' -e '^(SET|[A-Z]+ (DATABASE|EXTENSION))$' \
		-e '\+\+\+|using postmaster|does not exist, skipping' \
		-e 'The differences that|regression\.(diffs|out)'
}

# Puts the tests beside the private build, where "make installcheck" finds them.
copy_tests() {
	local directory
	for directory in test/sql test/specs expected sql/portable; do
		mkdir -p "$tree/$directory"
		[[ ! -d $root/$directory ]] || cp -R "$root/$directory/." "$tree/$directory"
	done
}

keep_results() {
	rm -f "$build/results/server.log"
	mkdir -p "$build/results"
	cp "$tree"/results/*.out "$server_log" "$build/results"
}

# choose_tests DIRECTORY SUFFIX [NAME...]: sets $names to those given, or to all.
choose_tests() {
	local directory=$1 suffix=$2 name
	names=("${@:3}")
	((${#names[@]} > 0)) ||
		mapfile -t names < <(find "$tree/$directory" -maxdepth 1 -name "*$suffix" -exec basename -s "$suffix" {} + | LC_ALL=C sort)
	for name in "${names[@]}"; do
		[[ -e $tree/$directory/$name$suffix ]] || die "there is no test $directory/$name$suffix"
		[[ ! -e $tree/test/sql/$name.sql || ! -e $tree/test/specs/$name.spec ]] ||
			die "test/sql/$name.sql and test/specs/$name.spec cannot share expected/$name.out"
		# Without this, pg_regress gives up at a new test instead of showing it.
		touch "$tree/expected/$name.out"
	done
}

# An automatic ANALYZE would hold a snapshot, and so change what a test's VACUUM removes.
start_regression_server() {
	rm -rf "$tree/results" "$tree/regression.diffs"
	start_server fsync=off max_prepared_transactions=10 autovacuum=off
}

# installcheck SUITE VARIABLE DIRECTORY SUFFIX [NAME...]: runs the tests that
# the makefile lists in VARIABLE, on a server of their own.
installcheck() {
	local suite=$1 variable=$2 names name wrong=()
	local log=$scratch/$suite.log

	choose_tests "${@:3}"
	start_regression_server
	make -s -C "$tree" installcheck REGRESS= ISOLATION= "$variable=${names[*]}" 2>&1 |
		tee "$log" | without_chatter || true
	stop_servers
	keep_results

	for name in "${names[@]}"; do
		grep -Eq "^ok .* $name |^test $name +\.\.\. ok " "$log" || wrong+=("$name")
	done
	tally "$suite" $((${#names[@]} - ${#wrong[@]})) "${wrong[@]}"
	if ((${#wrong[@]} > 0)); then
		[[ ! -e $tree/regression.diffs ]] || sed "s,$tree/,,g" "$tree/regression.diffs"
		echo "The actual outputs and the server's log are in $build/results"
	fi
}

suite_regress() {
	installcheck regress REGRESS test/sql .sql "$@"

	# pg_regress would be content with a failure that is also in expected/.
	if grep -E '^ *(not ok |# Looks like)' /dev/null "$tree"/expected/tap_*.out ||
		grep '^> not ok ' /dev/null "$root"/expected/portable/*.diff; then
		tally regress 0 "an expected file has a pgTAP failure"
	fi
}

suite_isolation() {
	installcheck isolation ISOLATION test/specs .spec "$@"
}

# portable_installcheck SUITE VARIABLE DIRECTORY SUFFIX [NAME...]: runs the same tests on the
# portable edition, as installed by a database's owner on a server without the extension.
# expected/portable/NAME.diff holds what may differ from expected/NAME.out.
portable_installcheck() {
	local suite=$1 variable=$2 names name wrong=()
	local results=$build/results/portable

	choose_tests "${@:3}"
	(($# > 4)) || mapfile -t names < <(
		printf '%s\n' "${names[@]}" | grep -Evx "$(grep -v '^#' "$root/expected/portable/skipped" | paste -sd '|')"
	)
	start_regression_server
	install_portable contrib_regression
	install_portable isolation_regression
	make -s -C "$tree" installcheck REGRESS= ISOLATION= "$variable=${names[*]}" \
		REGRESS_OPTS="--inputdir=test --outputdir=. --use-existing --dbname=contrib_regression" \
		ISOLATION_OPTS="--inputdir=test --outputdir=. --use-existing" &>"$scratch/$suite.log" || true
	stop_servers

	mkdir -p "$results"
	for name in "${names[@]}"; do
		diff <(without_context "$root/expected/$name.out") <(without_context "$tree/results/$name.out") |
			sed -E '/^[0-9]/d; /^---$/d' >"$results/$name.diff" || true
		if diff -uN "$root/expected/portable/$name.diff" "$results/$name.diff"; then
			echo "ok $name"
		else
			wrong+=("$name")
		fi
	done
	tally "$suite" $((${#names[@]} - ${#wrong[@]})) "${wrong[@]}"
	((${#wrong[@]} == 0)) || echo "The actual differences are in $results"
}

# An error's context and position show the code that raised it, which differs between the editions.
without_context() {
	awk '/^LINE [0-9]+: / { getline; next }
		/^(CONTEXT|QUERY):  / { skip = 1; next }
		skip && /^(PL\/pgSQL|SQL (statement|function|expression)|item |while |request member |argument \$|[ \t]+[A-Z(])|"$/ { next }
		{ skip = 0; print }' "$1"
}

suite_portable() {
	local name regress=() specs=()
	for name; do
		if [[ -e $tree/test/specs/$name.spec ]]; then specs+=("$name"); else regress+=("$name"); fi
	done
	staged_make uninstall
	(($# > 0 && ${#regress[@]} == 0)) || portable_installcheck portable REGRESS test/sql .sql "${regress[@]}"
	(($# > 0 && ${#specs[@]} == 0)) || portable_installcheck portable ISOLATION test/specs .spec "${specs[@]}"
	staged_make install
}

need_pytest() {
	need_python_modules psycopg pytest
	need python3-pytest-xdist "$python" -c "import xdist"
}

# run_pytest SUITE ARGUMENT...: runs the tests in test/SUITE.
run_pytest() {
	local log=$scratch/${1%%/*}.log status=0 wrong

	make_clusters_directory
	IDEMKEY_BINDIR=$bindir IDEMKEY_CLUSTERS=$clusters IDEMKEY_TREE=$tree \
		"$python" -m pytest -v --no-header -p no:cacheprovider --basetemp="$scratch/pytest" \
		"$root/test/$1" "${@:2}" | tee "$log" || status=$?

	mapfile -t wrong < <(sed -En 's/^(FAILED|ERROR) //p' "$log")
	((status == 0 || ${#wrong[@]} > 0)) || wrong=("pytest exited with $status")
	tally "$1" "$(count_lines '\] PASSED | PASSED +\[' "$log")" "${wrong[@]}"
}

# A name selects the tests that have it in their own name or their file's.
# The tests often wait, so three files run at once.
suite_server() {
	local names
	printf -v names '%s or ' "$@"
	run_pytest server --numprocesses=3 --dist=loadfile -k "${names% or }" \
		--ignore="$root/test/server/test_check_verdicts.py"
}

suite_verdicts() {
	local names
	printf -v names '%s or ' "$@"
	run_pytest server/test_check_verdicts.py --numprocesses=3 -k "${names% or }"
}

suite_generated() {
	suite_server generated_migrations generated_fixes without_the_extension newest_syntax \
		every_constraint extension_that_is_not query_is_reported roles_and_settings \
		bound_values only_what_commits rule_does_not_hide counter_is a_new_password \
		kept_from_other_servers
}

suite_script() {
	local script
	mkdir -p "$scratch"/{sql/portable,docs/rules}
	make -s -C "$root" script OUT="$scratch"
	for script in "$scratch"/{sql,sql/portable,docs/rules}/*.*; do
		script=${script#"$scratch"/}
		if diff -u "$root/$script" "$scratch/$script"; then
			echo "$script equals its parts."
			tally script 1
		else
			echo "$script differs from its parts: run \"make script\"."
			tally script 0 "$script"
		fi
	done
}
