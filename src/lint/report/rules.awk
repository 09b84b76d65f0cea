# Makes the manual's table of rules from rules.def, which has a paragraph for each.

BEGIN {
	RS = ""
	print "# The lint rules\n\n<!-- \"make script\" makes this page from src/lint/report/rules.def. -->\n"
	print "[The linter](../lint.md) explains severity and effort, and how to silence a rule.\n"
	print "| hazard | rule | severity | effort | fires on |\n|---|---|---|---|---|"
}

# Once adjacent strings are joined, every second field between quotes is a string.
/^RULE/ {
	gsub(/"\n[\t ]*"/, "")
	split($0, field, "\"")
	gsub(/SEVERITY_|[^A-Z]/, "", field[5])
	printf "| %s | [`%s`](%s.md#%s) | %s | %s | %s |\n", field[4], field[2], field[4], field[2], tolower(field[5]), field[6], field[8]
}
