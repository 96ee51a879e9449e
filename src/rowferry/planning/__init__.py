"""Works out what one table has to read, and makes its target ready for that."""
