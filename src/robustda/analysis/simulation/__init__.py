"""The paper's experiment on made-up data."""
