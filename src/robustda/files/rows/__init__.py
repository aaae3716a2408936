"""What a user says of a table's rows: what to join to them, what to correct, and which to use."""
