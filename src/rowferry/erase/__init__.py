"""Removes a person from the warehouse: some rows, the rows that refer to them, and their past, in every copy."""
