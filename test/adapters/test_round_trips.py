"""A key adds no round trip to those of the handler's own transaction."""

from statistics import mode

# Usually BEGIN, the handler's INSERT and COMMIT, and for a replay no INSERT
USUAL = (3, 2)
TRIPS = {
    # Under ATOMIC_REQUESTS Django sends BEGIN and COMMIT, and we need a savepoint.
    "django_rest": (7, 5),
    # Rails checks its connection, and a model's own transaction is a savepoint.
    "rails_plain": (6, 3),
}


def trips_of(shop, relay, key):
    before = relay.trips
    assert shop.post(key=key).status == 201
    return relay.trips - before


def test_claim_goes_with_begin_and_complete_with_commit(shop):
    """We take the usual count, since a driver prepares a statement now and then."""
    with shop.behind_relay(delay=0.002) as relay:
        keys = [f"key-{number}" for number in range(20)]
        first = mode(trips_of(shop, relay, key) for key in keys)
        replay = mode(trips_of(shop, relay, key) for key in keys)
    assert (first, replay) == TRIPS.get(shop.database, USUAL)
