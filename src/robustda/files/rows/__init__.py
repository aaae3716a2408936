"""What a user says of a table's rows: what to join to them, and which to use."""
