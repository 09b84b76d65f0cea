"""What each adapter sends to the server."""

import json
import re
from base64 import b64encode

# BEGIN, claim, the handler's INSERT, complete and COMMIT.  A replay has three of those.
USUAL = (5, 3)
TRIPS = {
    # Prisma 8 makes a setting of its own before each transaction.
    "hono_prisma8": (6, 4),
    # Under ATOMIC_REQUESTS Django sends BEGIN and COMMIT, and we need a savepoint.
    "django_rest": (7, 5),
    # A session's own transaction is a savepoint.
    "fastapi_sync": (7, 3),
    "fastapi_async": (7, 3),
    # If dependencies have used the session, a replay undoes their writes.
    "fastapi_begun": (7, 5),
    # asyncpg's pool resets each connection that comes back.
    "fastapi_asyncpg": (6, 4),
    # A model's own transaction is a savepoint, and Rails 6.1 checks its connection.
    "rails_new": (7, 3),
    "rails_system": (8, 4),
}


def usual_trips(shop, relay):
    """The least mean of three requests in a row.

    A driver prepares a statement now and then, and a pool may reset a connection only
    after the response.
    """
    counts = [relay.trips]
    for number in range(12):
        assert shop.post(key=f"key-{number}").status == 201
        counts.append(relay.trips)
    return min(round((end - start) / 3) for start, end in zip(counts, counts[3:]))


def test_a_key_adds_only_claim_and_complete(shop):
    with shop.behind_relay(delay=0.002) as relay:
        first, replay = usual_trips(shop, relay), usual_trips(shop, relay)
    assert (first, replay) == TRIPS.get(shop.database, USUAL)


def test_the_text_has_no_setting_and_no_value(shop, cluster):
    """RDS Proxy pins a connection that makes a setting, and logs keep the text."""
    with cluster.connect() as admin:
        for setting in "log_statement = 'all'", "log_parameter_max_length = 0":
            admin.execute(f"ALTER DATABASE {shop.database} SET {setting}")
        shop.start()
        start = cluster.log.stat().st_size
        first = shop.post("charge", key="the-key")
        assert shop.post(key="the-key").replayed
        log = cluster.log.read_bytes()[start:].decode()
        admin.execute(f"ALTER DATABASE {shop.database} RESET ALL")
    shop.kill()

    ours = "".join(each for each in re.split(r"\n(?=\d)", log) if "idemkey." in each)
    assert "idemkey.complete" in ours and json.loads(first.body)["item"] == "tea"
    body = b64encode(first.body).decode()
    for text in "set_config", "SET ", "the-key", "/orders", "tea", body:
        assert text not in ours
