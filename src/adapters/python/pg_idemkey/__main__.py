"""The command that prints the install script, for a migration."""

from argparse import ArgumentParser

from .script import text

parser = ArgumentParser(prog="python -m pg_idemkey")
parser.add_argument(
    "command", choices=["sql"], help="print the script that installs idemkey"
)
parser.parse_args()
print(text(), end="")
