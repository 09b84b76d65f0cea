# Makes the update script.  The last file given is copied, and the others are the
# parts of the install script, from which these lines are filled in:
#
#   --@ include FILE     the whole part
#   --@ replace NAME     that function's definition, as CREATE OR REPLACE

FILENAME != ARGV[ARGC - 1] {
	text[FILENAME] = text[FILENAME] $0 "\n"
	if (sub(/^CREATE FUNCTION /, "CREATE OR REPLACE FUNCTION "))
		name = substr($5, 1, index($5, "(") - 1)
	else if (/^COMMENT ON /)
		name = ""
	if (name != "")
		text[name] = text[name] $0 "\n"
	next
}

$1 == "--@" {
	if (!($3 in text)) {
		print FILENAME ": " $3 " is not in the install script" > "/dev/stderr"
		exit 1
	}
	printf "%s", text[$3]
	next
}

{ print }
