# Makes sql/portable/install.sql.  It reads ledger/defaults.h, ledger/record.h and
# outside/states.c for the facts that the two editions share, and then joins the SQL parts.
#
# The parts become the body of one DO block.  Each CREATE is made one that an upgrade can run
# again.  In a shared part, what is between "--@ extension" and "--@ end" is left out.

function quoted(word) {
	return word == "" ? "null" : "\"" word "\""
}

BEGIN {
	values["@VERSION@"] = version
	values["OPERATOR\\(@extschema@\\.=\\)"] = "="
	values["@extschema@\\.idemkey"] = "idemkey.idemkey"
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
	if (/^\t\{[A-Z]/ && !/RECORD_NONE/) {
		gsub(/[\t {}"]|ALWAYS|,$/, "")
		split($0, field, ",")
		sub(/^ON_/, "", field[2])
		conditions = letter[field[1]] "|" field[3]
		gsub(/^\||\|$/, "", conditions)
		gsub(/\|/, "\", \"", conditions)
		if (field[2] in rows)
			rows[field[2]] = rows[field[2]] ",\n"
		else
			events[++event_count] = field[2]
		rows[field[2]] = rows[field[2]] sprintf("            [[%s], %s, %s]", conditions == "" ? "" : quoted(conditions),
			quoted(letter[field[4]]), quoted(field[5]))
	}
	next
}

$1 == "--@" { edition = $2; next }
edition == "extension" { next }
/^SET LOCAL search_path|pg_extension_config_dump/ && FILENAME !~ /portable/ { next }
/^@TRANSITIONS@$/ {
	for (i = 1; i <= event_count; i++)
		printf "        \"%s\": [\n%s]%s\n", events[i], rows[events[i]], i < event_count ? "," : ""
	next
}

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
