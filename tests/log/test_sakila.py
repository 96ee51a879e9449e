"""Oracle's Sakila sample database, with its triggers and cascading keys, stays equal under random writes."""

import MySQLdb
import pytest

from tests.log.writers import writing


def business(chance):
    customer, film, rental = chance.randint(1, 599), chance.randint(1, 1000), chance.randint(1, 16049)
    return chance.choice(
        [
            [
                "INSERT INTO rental (rental_date, inventory_id, customer_id, staff_id) "
                f"VALUES (NOW() - INTERVAL {rental} SECOND, {film}, {customer}, 1)",
                "INSERT INTO payment (customer_id, staff_id, rental_id, amount, payment_date) "
                f"VALUES ({customer}, 1, LAST_INSERT_ID(), {chance.random() * 9:.2f}, NOW())",
            ],
            [f"DELETE FROM rental WHERE rental_id = {rental}"],  # sets the payment's rental to NULL
            [
                f"UPDATE film SET title = 'Été {rental}', special_features = {rental % 16}, "
                f"rating = 'R' WHERE film_id = {film}"
            ],
            [f"UPDATE actor SET actor_id = actor_id + {200 + rental} WHERE actor_id = {film % 200}"],  # cascades
            [f"DELETE FROM film_category WHERE film_id = {film}"],
            [f"UPDATE customer SET email = NULL, last_update = last_update WHERE customer_id = {customer}"],
            [f"UPDATE staff SET picture = UNHEX(SHA2({rental}, 256)) WHERE staff_id = 2"],
        ]
    )


def test_sakila_stays_equal(logged, replica, sakila):
    replica.configure(dict.fromkeys(sakila), top={"defaults": {"mode": "binlog"}})
    with writing(replica.mysql, business) as commits:
        replica.capture()
        for _ in range(2):
            assert not any(each.warnings for each in replica.capture())
    assert not logged.sync()
    assert len(commits) > 100


MIGRATIONS = [
    "ALTER TABLE rental ADD late BOOL NOT NULL DEFAULT 0; CREATE INDEX by_return ON rental (return_date)",
    "ALTER TABLE payment ADD currency CHAR(3) DEFAULT 'EUR' AFTER amount",
    "ALTER TABLE actor RENAME COLUMN first_name TO given_name; ALTER TABLE customer MODIFY email VARCHAR(200)",
    "ALTER TABLE film MODIFY rating ENUM('G', 'PG', 'PG-13', 'R', 'NC-17', 'X') DEFAULT 'G'",
    "ALTER TABLE film_actor ADD role VARCHAR(20); ALTER TABLE rental DROP late",
]


def alter(mysql, statement):
    """MariaDB may pick it as the victim of a deadlock with the writers, and then undoes it."""
    try:
        mysql.run(statement)
    except MySQLdb.OperationalError as error:
        if "deadlock" not in str(error).lower():
            raise
        mysql.run(statement)


@pytest.mark.slow
def test_sakila_is_migrated_under_writes_with_no_resync(logged, replica, sakila):
    replica.configure(dict.fromkeys(sakila), top={"defaults": {"mode": "binlog"}}).capture()
    with writing(replica.mysql, business):
        for migration in MIGRATIONS:
            for statement in migration.split("; "):
                alter(replica.mysql, statement)
            resynced = {each.target: each.warnings for each in replica.capture() if "because" in str(each.warnings)}
            assert (migration, resynced) == (migration, {})
    assert "because" not in logged.sync()
