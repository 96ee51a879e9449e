"""Steps of a migration in MySQL, each followed by what rowferry would do."""


def alter(replica, *changes):
    """A load follows each."""
    for change in changes:
        replica.mysql.run(f"ALTER TABLE t {change}")
        replica.capture()


def delete(replica, condition):
    replica.mysql.run(f"DELETE FROM t WHERE {condition}")
    replica.capture()
    repair(replica)


def repair(replica):
    assert replica.call("verify", "--repair", "--allow-mass-delete").status == 0
