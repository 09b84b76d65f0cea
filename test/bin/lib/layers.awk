# Checks that includes point one way.  In each list below, a folder may include
# from itself and from those to its right.  Folders joined by a comma are peers,
# and may not include from each other.  The command may also include the few
# headers that need nothing from the server.

BEGIN {
	lists[1] = "write,outside,guard write/executor once ledger key"
	lists[2] = "rehearsal,lint/engine lint/rules lint/fix lint/query lint/report lint/ddl lint/catalog lint/model lint/source"
	lists[3] = "cli"
	for (list in lists)
		for (rank = split(lists[list], ranks, " "); rank > 0; rank--)
			for (n = split(ranks[rank], peers, ","); n > 0; n--)
				place[peers[n]] = 100 * list + rank
}

# The longest listed folder that a path is in
function folder(path) {
	while (sub(/\/[^\/]*$/, "", path))
		if (path in place)
			return path
}

/^#include "/ && split($0, quoted, "\"") && (to = folder(quoted[2])) && (from = folder(substr(FILENAME, 5))) && to != from {
	if (from == "cli" ? quoted[2] !~ /(rule_table|runners|markers|traits|filling|transcript|event_kinds|observations)\.h$|\.def$/ : place[to] <= place[from] || place[to] - place[from] > 50) {
		print FILENAME ":" FNR ": " from " may not include from " to
		failed = 1
	}
}

END { exit failed }
