"""The examples' database, as its operator sees it."""

import os
import secrets
from pathlib import Path

EXAMPLES = Path(os.environ["IDEMKEY_EXAMPLES"])
FIRST_ID = 2**53 + 1


class Shop:
    """Clients log in as an ordinary role.  Loopback is open to all, so by password."""

    def __init__(self, cluster):
        self.socket = str(cluster.home / ".s.PGSQL.5432")
        self.password = secrets.token_hex()
        self.operator, self.rival = cluster.connect(), cluster.connect()
        self.operator.execute((EXAMPLES / "schema.sql").read_text())
        self.operator.execute(f"CREATE ROLE shop LOGIN PASSWORD '{self.password}'")
        self.operator.execute("GRANT SELECT, INSERT ON orders TO shop")
        self.rival.execute("SET ROLE shop")
        (cluster.data / "pg_hba.conf").write_text("local all shop scram-sha-256\n")
        cluster.control("reload")

    def urls(self, port):
        address = f"127.0.0.1:{port}/postgres?user=shop&password={self.password}"
        return os.environ | {
            "DATABASE_URL": f"postgresql://{address}",
            "JDBC_URL": f"jdbc:postgresql://{address}",
            "LC_ALL": "C.UTF-8",
        }

    def orders(self):
        return self.operator.execute("TABLE orders ORDER BY id").fetchall()

    def lose_first_reply_after_commit(self, relay):
        def loses_reply():
            committed = bool(self.orders())
            if committed:
                relay.loses_reply = lambda: False
            return committed

        relay.loses_reply = loses_reply
