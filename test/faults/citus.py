"""Citus clusters.  Debian has no Citus, so a test that needs one may be skipped."""

import subprocess
from functools import cache
from itertools import count
from pathlib import Path

import psycopg
import pytest

from cluster import BINDIR, PORTABLE

INSTALL = (PORTABLE / "install.sql").read_text()

SETTINGS = {
    "shared_preload_libraries": "citus",
    "wal_level": "logical",
    "citus.shard_count": 6,
    "citus.recover_2pc_interval": "1s",
    "citus.enable_statistics_collection": "off",
}

# Citus logs in to the other nodes as the current role.
ROLES = """
    ALTER ROLE shop LOGIN;
    CREATE ROLE installer LOGIN;
    CREATE ROLE member LOGIN IN ROLE shop;
    CREATE ROLE stranger LOGIN;
    CREATE ROLE operator LOGIN;
    CREATE ROLE monitor LOGIN;
    ALTER DATABASE postgres OWNER TO installer;
"""

# The ways of ways.py name no tenant in a row, so it comes from a setting.
ORDERS = """
    CREATE TABLE orders (
        tenant {0} NOT NULL DEFAULT current_setting('shop.tenant')::{1},
        id uuid NOT NULL DEFAULT gen_random_uuid(),
        number bigint,
        amount integer
    );
    SELECT create_distributed_table('orders', 'tenant');
    GRANT ALL ON orders TO shop, operator;
"""

SHARD_OF = """
    SELECT shardid, nodename FROM pg_dist_shard_placement
    WHERE shardid = get_shard_id_for_distribution_column('idemkey.ledger', %s::text)
"""


@cache
def is_installed(extension="citus"):
    command = [BINDIR / "pg_config", "--sharedir"]
    shared = Path(subprocess.check_output(command, text=True).strip())
    return (shared / "extension" / f"{extension}.control").exists()


def start_node(start_cluster):
    if not is_installed():
        pytest.skip("this PostgreSQL does not have Citus: set IDEMKEY_EXTRAS")
    node = start_cluster(**SETTINGS)
    with node.connect() as session:
        session.execute(Path(__file__).with_name("roles.sql").read_text() + ROLES)
        session.execute(f"ALTER SYSTEM SET citus.local_hostname = '{node.home}'")
        session.execute("SELECT pg_reload_conf(); CREATE EXTENSION citus")
    return node


def sqlstate(session, statement, *parameters):
    with pytest.raises(psycopg.Error) as error:
        session.execute(statement, parameters or None)
    if session.info.transaction_status.name == "INERROR":
        session.execute("ROLLBACK")
    return error.value.sqlstate


class EmptyCitus:
    """A coordinator, which has no workers and no tables yet."""

    def __init__(self, start_cluster):
        self.start_cluster = start_cluster
        self.coordinator = start_node(start_cluster)
        self.nodes = [self.coordinator]
        home = str(self.coordinator.home)
        self.administer("SELECT citus_set_coordinator_host(%s, 5432)", home)
        self.administer(
            "SELECT citus_set_node_property(%s, 5432, 'shouldhaveshards', true)", home
        )
        self.owner = self.coordinator.connect(user="installer")

    def administer(self, query, *parameters):
        with self.coordinator.connect() as session:
            return session.row(query, *parameters)

    def add_node(self):
        node = start_node(self.start_cluster)
        self.administer("SELECT citus_add_node(%s, 5432)", str(node.home))
        self.nodes.append(node)
        return node

    def distribute(self, table="orders"):
        self.owner.row("SELECT idemkey.distribute(%s)", table)
        self.owner.execute(
            """SELECT idemkey.set_access('operator', 'operator');
               SELECT idemkey.set_access('monitor', 'monitor')"""
        )
        return self

    def node_of(self, scope):
        _, home = self.administer(SHARD_OF, scope)
        return next(node for node in self.nodes if str(node.home) == home)

    def scope_on(self, node, prefix="tenant"):
        scopes = (f"{prefix}-{n}" for n in count())
        return next(scope for scope in scopes if self.node_of(scope) is node)

    def move(self, scope, target, mode="block_writes"):
        """Moves the scope's shard of the ledger, and those that are beside it."""
        self.administer(
            "SELECT citus_move_shard_placement(%s, %s, 5432, %s, 5432, %s)",
            *self.administer(SHARD_OF, scope),
            str(target.home),
            mode,
        )

    def recover(self):
        """Ends the two-phase commits that crashes have interrupted."""
        for node in self.nodes:
            with node.connect() as session:
                session.execute("SELECT recover_prepared_transactions()")


class Citus(EmptyCitus):
    """A coordinator and two workers, which all hold shards of the table "orders"."""

    def __init__(self, start_cluster, tenant_type="text", script=INSTALL):
        super().__init__(start_cluster)
        self.workers = [self.add_node(), self.add_node()]
        self.owner.execute(ORDERS.format(tenant_type, tenant_type.split()[0]))
        self.owner.execute(script)
