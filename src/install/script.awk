# Makes an install or update script.  It reads ledger/defaults.h, then the parts
# of the install script, and prints those joined.  If update.sql comes last, it
# prints that instead, with these lines filled in:
#
#   --@ include FILE     the whole part
#   --@ replace NAME     that function or view, as CREATE OR REPLACE, and its comment
#
# A part that both editions share has what only one of them needs between
# "--@ extension" or "--@ portable" and "--@ end".

FILENAME ~ /\.h$/ {
	if ($2 ~ /^DEFAULT_/)
		defaults["@" $2 "@"] = substr($0, length($1 $2) + 3)
	next
}

FILENAME !~ /update\.sql$/ && $1 == "--@" { edition = $2; next }
edition == "portable" { next }

FILENAME ~ /update\.sql$/ {
	if ($1 == "--@" && !($3 in text))
		exit 1
	update = update ($1 == "--@" ? text[$3] : $0 "\n")
	next
}

{
	for (key in defaults)
		if (gsub(key, defaults[key]))
			gsub(/"/, "'")
	joined = joined (FNR == 1 && joined != "" ? "\n" : "") $0 "\n"
	text[FILENAME] = text[FILENAME] $0 "\n"
	if (/^CREATE (FUNCTION|VIEW) /) {
		name = $3
		sub(/\(.*/, "", name)
		sub(/^CREATE/, "CREATE OR REPLACE")
	}
	text[name] = text[name] $0 "\n"
	if (previous ~ /^COMMENT ON /)
		name = ""
	previous = $0
}

END { printf "%s", update != "" ? update : joined }
