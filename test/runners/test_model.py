"""The linter predicts what each real runner makes the server do."""

import pytest

LOCK = "ALTER TABLE box ADD note text;"
READ = "SELECT read(count(*)) FROM box;"
INDEX = "CREATE INDEX CONCURRENTLY box_label ON box (label);"
ADD_LABEL = "ALTER TYPE size ADD VALUE 'large';"
USE_LABEL = "UPDATE box SET size = 'large' WHERE id = 1;"

# What the server logs when a rule's harm happens
EVIDENCE = {
    "work-under-lock": "read under a lock",
    "concurrently-in-transaction": "cannot run inside a transaction block",
    "enum-value-too-early": "unsafe use of new value",
}

# The statements of each file of a deploy
DEPLOYS = {
    "one file": [[LOCK, READ]],
    "two files": [[LOCK], [READ]],
    "own commit": [["BEGIN;", LOCK, "COMMIT;", READ]],
    "own transaction": [["BEGIN;", LOCK, READ, "COMMIT;"]],
    "index alone": [[INDEX]],
    "index among others": [[LOCK, INDEX, "SELECT 1;"]],
    "index after a commit": [["BEGIN;", LOCK, "COMMIT;", INDEX]],
    "label in one file": [[ADD_LABEL, USE_LABEL]],
    "label in two files": [[ADD_LABEL], [USE_LABEL]],
}


@pytest.mark.parametrize("deploy", DEPLOYS.values(), ids=DEPLOYS)
def test_transactions(shop, deploy):
    compare(shop, [shop.runner.file(*statements) for statements in deploy])


@pytest.mark.parametrize("statements", [[INDEX], [LOCK, INDEX], [LOCK, READ]])
@pytest.mark.parametrize("shop", ["dbmate", "Supabase"], indirect=True)
def test_transaction_turned_off(shop, statements):
    compare(shop, [shop.runner.file(*statements, bare=True)])


def compare(shop, files):
    shop.add(*files)
    found = set(shop.rules(shop.db, shop.runner.folder))
    done, log = shop.migrate()
    seen = {rule for rule, text in EVIDENCE.items() if text in log}
    assert found & set(EVIDENCE) == seen, done.stdout
    if done.returncode != 0 and seen <= {"work-under-lock"}:
        assert "transaction-control" in found, done.stdout
        assert "unexpected transaction status" in done.stdout


@pytest.mark.parametrize("indent", ["", "  "])
@pytest.mark.parametrize("shop", ["dbmate", "node-pg-migrate"], indirect=True)
def test_down_section(shop, indent):
    head, tail = shop.runner.head, shop.runner.tail
    ending = f"{indent}{tail}\nDROP TABLE spare;\n{tail if indent else ''}\n"
    shop.add(f"{head}\nSELECT 1;\n{ending}")
    predicted = "drop-table" in shop.rules(shop.db, shop.runner.folder)
    done, log = shop.migrate()
    assert done.returncode == 0, done.stdout
    assert predicted == ("DROP TABLE spare" in log)


@pytest.mark.parametrize(
    "shop", ["dbmate", "node-pg-migrate", "Supabase"], indirect=True
)
def test_order_of_files(shop):
    """The index blocks writers only if its table is not yet the new one."""
    replace = ["ALTER TABLE spare RENAME TO old;", "CREATE TABLE spare (id int);"]
    index = "CREATE INDEX ON spare (id);"
    shop.add(shop.runner.file(*replace), shop.runner.file(index), first=9)
    predicted = "blocking-index" in shop.rules(shop.db, shop.runner.folder)
    done, log = shop.migrate()
    assert done.returncode == 0, done.stdout
    assert predicted == (
        log.index("CREATE INDEX ON spare") < log.index("RENAME TO old")
    )
