# shellcheck shell=bash
# Running under AddressSanitizer and UBSan.  Only our own code is instrumented,
# and to the sanitizer a memory context's block is one allocation.

# Any finding ends its process, so a test fails, and the report is in the server's
# log.  Neither the server nor the command frees its memory at exit.
sanitize_build() {
	need_programs patchelf
	install_packages
	export COPT="${COPT:-} -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"
	export ASAN_OPTIONS=detect_leaks=0:abort_on_error=1 UBSAN_OPTIONS=abort_on_error=1
}

# The runtime must be loaded first, which would be too late with our library.  It
# must also start first: started by a malloc() within newlocale(), which one of
# the server's libraries calls as it loads, it deadlocks.
sanitize_server() {
	local first=$scratch/first.so
	[[ $bindir == "$scratch"/* ]] || die "IDEMKEY_SANITIZE changes the server's program, so it cannot work in place"
	"${CC:-gcc}" -fsanitize=address -shared -fPIC -Wl,-z,initfirst -x c - -o "$first" <<<'int nothing;'
	patchelf --add-needed "$first" "$bindir/postgres"
	patchelf --add-needed "$(patchelf --print-needed "$first" | grep '^libasan')" "$bindir/postgres"
}
