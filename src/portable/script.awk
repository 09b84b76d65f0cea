# Makes sql/portable/install.sql.  It reads ledger/defaults.h, ledger/record.h and
# outside/states.c for the facts that the two editions share, and then joins the SQL parts.
#
# The parts become the body of one DO block.  Each CREATE is made one that an upgrade can run
# again.  In a shared part, what is between "--@ extension" and "--@ end" is left out.

function quoted(word) {
	return word == "" ? "NULL" : "'" word "'"
}

BEGIN {
	values["@VERSION@"] = version
	values["OPERATOR\\(@extschema@\\.=\\)"] = "="
	values["@extschema@\\.idemkey"] = "idemkey.idemkey"
	letter["RECORD_NONE"] = "c"
	letter["ANY_STATE"] = "*"
}

FILENAME ~ /\.h$/ {
	if ($2 ~ /^DEFAULT_/) {
		values["@" $2 "@"] = substr($0, length($1 $2) + 3)
		gsub(/"/, "'", values["@" $2 "@"])
	} else if ($1 ~ /^RECORD_/ && $3 ~ /^'.',$/)
		letter[$1] = substr($3, 2, 1)
	next
}

# A row of the table of transitions: {state, event, facts, next, "action"},
FILENAME ~ /\.c$/ {
	if (/^\t\{[A-Z]/) {
		gsub(/[\t {}"]|ALWAYS|,$/, "")
		split($0, field, ",")
		sub(/^ON_/, "", field[2])
		gsub(/\|/, ", ", field[3])
		transitions = transitions (rank++ ? ",\n" : "") sprintf("        (%d, %s, %s, '{%s}', %s, %s)", rank,
			quoted(letter[field[1]]), quoted(field[2]), field[3], quoted(letter[field[4]]), quoted(field[5]))
	}
	next
}

$1 == "--@" { edition = $2; next }
edition == "extension" || /pg_extension_config_dump/ { next }
/^SET LOCAL search_path/ && FILENAME !~ /portable/ { next }
/^@TRANSITIONS@$/ { print transitions; next }

{
	for (pattern in values)
		gsub(pattern, values[pattern])
	if (/^CREATE (FUNCTION|PROCEDURE|VIEW|TRIGGER) /)
		sub(/^CREATE/, "CREATE OR REPLACE")
	else if (/^CREATE (TABLE|INDEX|SEQUENCE) /)
		sub(/^CREATE [A-Z]+/, "& IF NOT EXISTS")
	if (FNR == 1 && last != "")
		print ""
	if ($0 != "" || last != "")
		print
	last = $0
}
