# The command must be on the PATH.  For migrations in code, set "files" in your
# own configuration, and "run" in .idemkey.json.
#
# A commit is compared with HEAD, and a push or --from-ref with where it starts.
# pre-commit does not say when it has --all-files.  But only then does it pass a
# file that HEAD has unchanged, and we then leave out --since.
- id: idemkey
  name: idemkey check
  description: Checks new PostgreSQL migrations, and reports edits to committed ones.
  entry: |
    sh -c '
      since=--since=${PRE_COMMIT_FROM_REF:-HEAD} before=
      for word; do
        case $PRE_COMMIT_FROM_REF,$before,$word in
          ,*=*,[!-]* | ,,[!-]* | ,[!-]*,[!-]* | ,--allow-network,[!-]*)
            if git diff --quiet HEAD -- "$word" 2>/dev/null; then since=; break; fi
        esac
        before=$word
      done
      exec idemkey check ${since:+"$since"} "$@"' idemkey
  language: system
  files: (^|/)(migrations?|migrate|drizzle)/.*\.sql$
  require_serial: true
