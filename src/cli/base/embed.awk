# Turns a file of SQL into the C source of one string, named by the variable "name".

BEGIN { printf "extern const char %s[];\nconst char %s[] =\n", name, name }
{ gsub(/[\\"?]/, "\\\\&"); printf "\"%s\\n\"\n", $0 }
END { print ";" }
